/* Warns when the launched process becomes a program that the profiler cannot follow it into. */
#include <unistd.h>

#include "runtime/base/command.h"
#include "runtime/base/compiler.h"
#include "runtime/hooks.h"
#include "runtime/life/launched.h"
#include "runtime/record/shelter.h"
#include "runtime/run/launch.h"
#include "runtime/run/marks.h"
#include "runtime/sample/sampler.h"

/* Not inlined, so that a child on a small stack does not get its frame. */
static SP_NOINLINE void check(const struct sp_member *member, const char *name,
                              char *const *variables)
{
    struct sp_command command;
    struct sp_error message;
    if (sp_command_find(&command, name, &message) < 0)
        return;
    const char *obstacle =
        sp_launch_is_by_valgrind(variables) ? NULL : sp_command_obstacle(command.program);
    if (!obstacle && !sp_launch_is_in(variables))
        obstacle = "is started without scope-launch's LD_PRELOAD or other variables";
    if (!obstacle)
        return;
    sp_fail(&message, "%s %s, so the profiler cannot be loaded", command.program, obstacle);
    sp_recording_note(member->channel.recording, message.text);
    if (sp_run_mark(&member->folder, SP_MARK_SHED) == 0)
        sp_warn("%s; what ran before it is kept for: scope-merge %s", message.text,
                member->folder.options.output);
}

void sp_hook_executing(const char *command, char *const *variables)
{
    const struct sp_member *member = sp_launched_member();
    if (member && sp_channel_is_sampled(&member->channel)) {
        int saved_errno = errno;
        sp_sampler_remove_unused(member->channel.recording);
        errno = saved_errno;
    }
    /* The child of a vfork() sees its parent's memory. */
    if (!member || !member->is_opener || !member->channel.recording ||
        member->channel.recording->store.header->process.pid != getpid())
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    check(member, command, variables);
    sp_shelter_leave(shelter);
}
