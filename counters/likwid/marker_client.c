/* The plugin "likwid-markers": passes regions to a helper that calls LIKWID's Marker API. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "counters/helper/channel.h"
#include "runtime/base/install.h"

enum { TRACKED_DEPTH = 256 };

static struct sp_helper helper;
static pid_t owner;
/* Checks for errors, so that an exit from a signal handler cannot deadlock. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

/* LIKWID wants a region to end on the CPU where it began, even if the thread has moved. */
static _Thread_local int cpu_at_depth[TRACKED_DEPTH];
static _Thread_local unsigned depth;

static int markers_start(struct sp_error *error)
{
    if (dlsym(RTLD_DEFAULT, "likwid_markerInit"))
        return sp_fail(error, "the program links LIKWID, and its own markers come first");
    if (sp_helper_open(&helper, "likwid", error) < 0 ||
        sp_helper_call(&helper, SP_COMMAND_START_MARKERS, error) < 0) {
        sp_helper_close(&helper);
        return sp_fail(error, "LIKWID: %s", error->text);
    }
    owner = getpid();
    return 0;
}

static void mark(enum sp_command command, int cpu, const char *name)
{
    struct sp_error error;
    if (getpid() != owner || pthread_mutex_lock(&lock) != 0)
        return;
    if (helper.channel) {
        helper.channel->cpu = cpu;
        sp_marker_tag(name, helper.channel->tag);
        sp_helper_draw_near(&helper);
        if (sp_helper_call(&helper, command, &error) < 0)
            sp_warn("LIKWID's markers have stopped: %s", error.text);
    }
    pthread_mutex_unlock(&lock);
}

static int cpu_of_innermost(void)
{
    return cpu_at_depth[(depth < TRACKED_DEPTH ? depth : TRACKED_DEPTH) - 1];
}

static void markers_begin(int region, const char *name)
{
    (void)region;
    if (depth++ < TRACKED_DEPTH)
        cpu_at_depth[depth - 1] = sched_getcpu();
    mark(SP_COMMAND_BEGIN_MARKER, cpu_of_innermost(), name);
}

static void markers_end(int region, const char *name)
{
    (void)region;
    if (depth == 0)
        return;
    mark(SP_COMMAND_END_MARKER, cpu_of_innermost(), name);
    depth--;
}

static void markers_stop(void)
{
    if (getpid() != owner || pthread_mutex_lock(&lock) != 0)
        return;
    sp_helper_close(&helper);
    pthread_mutex_unlock(&lock);
}

SP_PLUGIN(struct sp_marker_plugin) = {
    .start = markers_start,
    .begin = markers_begin,
    .end = markers_end,
    .stop = markers_stop,
};
