/* Tells of programs that the profiler cannot follow a process into. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/command.h"
#include "runtime/base/files.h"
#include "runtime/base/stack.h"
#include "runtime/hooks.h"
#include "runtime/lifecycle/launched.h"
#include "runtime/modules/operations.h"
#include "runtime/own_work.h"
#include "runtime/run/launch.h"
#include "runtime/run/marks.h"

struct execution {
    const struct sp_participant *participant;
    const char *name;
    char *const *variables;
};

static const char *obstacle_in(const struct sp_command *command, char *const *variables)
{
    return sp_launch_is_by_valgrind(variables) ? NULL : sp_command_obstacle(command->program).text;
}

static void warn_if_hidden(void *context)
{
    const struct execution *execution = context;
    const struct sp_participant *participant = execution->participant;
    struct sp_command command;
    struct sp_error message;
    if (sp_command_find(&command, execution->name, &message) < 0)
        return;
    const char *obstacle = obstacle_in(&command, execution->variables);
    if (!obstacle && !sp_launch_is_in(execution->variables))
        obstacle = "is started without scope-launch's LD_PRELOAD or other variables";
    if (!obstacle)
        return;
    sp_fail(&message, "%s %s, so the profiler cannot be loaded", command.program, obstacle);
    sp_recording_note(participant->channel.recording, message.text);
    participant->channel.recording->store.header->flags |= SP_JOURNAL_SHED;
    if (sp_run_mark(&participant->folder, SP_MARK_UNFOLLOWED) == 0)
        sp_warn("%s; %s will have only its run time", message.text,
                participant->folder.options.output);
}

/* A child may have no journal for a note, so it leaves a file. */
static void leave_name(void *context)
{
    const struct execution *execution = context;
    const struct sp_participant *participant = execution->participant;
    struct sp_command command;
    struct sp_error ignored;
    char name[NAME_MAX + 1];
    char path[PATH_MAX];
    bool has_variables = sp_launch_is_in(execution->variables);
    if (has_variables && (sp_command_find(&command, execution->name, &ignored) < 0 ||
                          !obstacle_in(&command, execution->variables)))
        return;
    snprintf(name, sizeof name, "%s%.200s", has_variables ? SP_HIDDEN_BY_FORMAT : SP_HIDDEN_PREFIX,
             basename(execution->name));
    sp_rank_path(path, participant->folder.local, participant->job.rank, name);
    sp_create_marker(path);
}

/* Ours, which lie among the plugins, and what Python runs to look for a library. */
static bool is_helper(const char *command)
{
    static const char plugins[] = "/scope-profiler/";
    const char *name = basename(command);
    return strcmp(name, "scope-merge") == 0 || strcmp(name, "ldconfig") == 0 ||
           ((size_t)(name - command) >= strlen(plugins) &&
            strncmp(name - strlen(plugins), plugins, strlen(plugins)) == 0);
}

void sp_hook_spawning(const char *command, char *const *variables)
{
    const struct sp_participant *participant = sp_launched_participant();
    /* What a wrapper starts may be the application, and is worth a look into its file. */
    if (!participant || (sp_launch_is_in(variables) && !participant->is_wrapper) ||
        is_helper(command))
        return;
    SP_OWN_WORK_SCOPE;
    sp_stack_call(SP_STACK_SMALL, leave_name, &(struct execution){participant, command, variables});
}

void sp_hook_executing(const char *command, char *const *variables)
{
    const struct sp_participant *participant = sp_launched_participant();
    if (participant && participant->channel.is_sampled) {
        SP_OWN_WORK_SCOPE;
        sp_modules_remove_unused(participant->channel.recording);
    }
    /* The child of a vfork() sees its parent's memory. */
    if (!participant || !participant->is_opener || !participant->channel.recording ||
        participant->channel.recording->store.header->process.pid != getpid()) {
        sp_hook_spawning(command, variables);
        return;
    }
    SP_OWN_WORK_SCOPE;
    sp_stack_call(SP_STACK_SMALL, warn_if_hidden,
                  &(struct execution){participant, command, variables});
}
