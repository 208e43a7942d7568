#include "runtime/lifecycle/counting.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/process.h"
#include "runtime/record/calls.h"
#include "runtime/run/marks.h"

enum { MAX_NOTES = 32 };

static struct {
    const struct sp_counter_plugin *plugin;
    const struct sp_counter_set *set; /* NULL unless they run */
    enum sp_backend backend;
    pid_t owner;                    /* the process that started them */
    uint64_t settings;              /* a hash of the group and events */
    struct sp_error failure;        /* why they cannot be had here; empty if they can */
    char *_Atomic notes[MAX_NOTES]; /* the plugin's */
    atomic_int note_count;
    struct sp_error remark; /* for the next recording */
} counting;

static const struct sp_marker_plugin *markers;

static void add_note(const char *text, void *context)
{
    (void)context;
    int slot = counting.note_count++;
    if (slot < MAX_NOTES)
        counting.notes[slot] = strdup(text);
}

static bool claim(const char *resource, void *context)
{
    const struct sp_counting_settings *settings = context;
    struct utsname system;
    char mark[NAME_MAX];
    char mine[16];
    char holder[16];
    uname(&system);
    snprintf(mark, sizeof mark, SP_MARK_CLAIM "%s-%s", system.nodename, resource);
    snprintf(mine, sizeof mine, "%d", settings->job->rank);
    sp_run_publish(settings->folder, mark, mine);
    return sp_run_read(settings->folder, mark, holder, sizeof holder) == 0 &&
           strcmp(holder, mine) == 0;
}

/* Two processes of a rank would reset or crowd out each other's hardware counters, so they take
 * turns. Returns how many had them before, or -1 if one still has. */
static int take_turn(const struct sp_counting_settings *settings)
{
    struct sp_process self = sp_process_self();
    for (int turn = 0;; turn++) {
        char name[32];
        char path[PATH_MAX];
        char text[sizeof self + 1];
        struct sp_process holder;
        snprintf(name, sizeof name, SP_MARK_CLAIM "counters-%d", turn);
        sp_rank_path(path, settings->folder->local, settings->job->rank, name);
        if (!sp_exists(path) && (sp_publish(path, &self, sizeof self) == 0 || errno != EEXIST))
            return turn;
        if (sp_read_text(path, text, sizeof text) != sizeof holder)
            continue;
        memcpy(&holder, text, sizeof holder);
        if (!sp_process_equal(&holder, &self) && sp_process_liveness(&holder) == SP_ALIVE)
            return -1;
    }
}

static void start_child(void)
{
    if (markers)
        sp_calls_mirror(NULL);
    if (counting.set && !counting.plugin->forked()) {
        counting.set = NULL;
        sp_fail(&counting.failure, "a forked child cannot use its parent's hardware counters");
    }
}

static void watch_forks(void)
{
    static bool is_watching;
    if (!is_watching)
        pthread_atfork(NULL, NULL, start_child);
    is_watching = true;
}

static void start(const struct sp_counting_settings *settings)
{
    /* The plugin may keep the request. */
    static struct sp_counter_request request;
    static struct sp_options options;
    static struct sp_job job;
    int turn = settings->backend == SP_BACKEND_OS ? 0 : take_turn(settings);
    if (turn < 0) {
        sp_fail(&counting.failure, "another process of the rank has the hardware counters");
        return;
    }
    options = settings->folder->options;
    job = *settings->job;
    request = (struct sp_counter_request){.options = &options,
                                          .job = &job,
                                          .exclusive_cpus = settings->exclusive_cpus,
                                          .take_over = turn > 0,
                                          .claim = claim,
                                          .note = add_note,
                                          .context = (void *)settings};
    struct sp_error error;
    if ((counting.plugin = sp_plugin_load("counters", &error)))
        counting.set = counting.plugin->start(&request, settings->backend, &error);
    if (!counting.set) {
        counting.failure = error;
        sp_warn("no counters: %s", error.text);
        return;
    }
    counting.backend = settings->backend;
    counting.owner = getpid();
    watch_forks();
}

static uint64_t hash_group(const struct sp_options *options)
{
    return sp_hash(options->group, strlen(options->group)) * 31 +
           sp_hash(options->events, strlen(options->events));
}

void sp_counting_start(const struct sp_counting_settings *settings,
                       struct sp_recording_setup *setup)
{
    if (!counting.set && !counting.failure.text[0]) {
        counting.settings = hash_group(&settings->folder->options);
        start(settings);
    }
    if (!counting.set) {
        sp_fail(&counting.remark, "no counters: %s", counting.failure.text);
        return;
    }
    if (counting.settings != hash_group(&settings->folder->options)) {
        sp_fail(&counting.remark, "a process counts one group, and this one counts %s already",
                counting.set->group);
        sp_warn("%s", counting.remark.text);
    }
    setup->counters = counting.set;
    setup->counter_plugin = counting.plugin;
}

void sp_counting_add_notes(struct sp_recording *recording)
{
    if (counting.remark.text[0])
        sp_recording_note(recording, counting.remark.text);
    counting.remark.text[0] = '\0';
    if (!recording->counter_plugin)
        return;
    for (int i = 0; i < counting.note_count && i < MAX_NOTES; i++)
        if (counting.notes[i])
            sp_recording_note(recording, counting.notes[i]);
}

enum sp_backend sp_counting_backend(void)
{
    return counting.set ? counting.backend : SP_BACKEND_AUTO;
}

void sp_counting_start_markers(void)
{
    static bool has_tried;
    if (has_tried || !getenv("LIKWID_FILEPATH"))
        return;
    has_tried = true;
    struct sp_error error;
    const struct sp_marker_plugin *plugin = sp_plugin_load("likwid-markers", &error);
    if (!plugin || plugin->start(&error) < 0) {
        sp_warn("no LIKWID markers: %s", error.text);
        return;
    }
    markers = plugin;
    counting.owner = counting.set ? counting.owner : getpid();
    sp_calls_mirror(markers);
    watch_forks();
}

void sp_counting_stop(bool is_normal)
{
    if (counting.owner != getpid())
        return;
    if (counting.set)
        counting.plugin->stop();
    if (markers && is_normal)
        markers->stop();
}
