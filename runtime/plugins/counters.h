/* The plugin "counters": finds a group, chooses the back end that can count it, and reads it.
 * A process counts at most one group. */
#ifndef SP_PLUGINS_COUNTERS_H
#define SP_PLUGINS_COUNTERS_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/error.h"
#include "runtime/base/job.h"
#include "runtime/base/options.h"

enum { SP_MAX_COUNTERS = 128 };

struct sp_counter {
    const char *name;   /* the event, such as RETIRED_INSTRUCTIONS */
    const char *symbol; /* what formulas call it, such as PMC0; unique in its set */
    bool per_socket;    /* it counts a whole socket, and only on the rank that owns the socket */
};

struct sp_metric {
    const char *name;    /* with its unit, such as "DP [MFLOP/s]" */
    const char *formula; /* over the set's symbols and constants, and `time` in seconds */
    bool is_main;        /* shown in the end-of-run summary */
};

struct sp_constant {
    const char *symbol;
    double value;
};

struct sp_counter_set {
    const char *group, *backend;
    const struct sp_counter *counters;
    const struct sp_metric *metrics;
    const struct sp_constant *constants;
    size_t counter_count, metric_count, constant_count;
};

struct sp_counter_request {
    const struct sp_options *options; /* group, events, counters and likwid_access */
    const struct sp_job *job;         /* several groups are dealt round the ranks */
    bool exclusive_cpus;              /* no other rank runs on this rank's CPUs */
    /* An earlier process of this rank may have left the hardware programmed. */
    bool take_over;
    /* Asks for something that one rank of the node may have, such as "socket-0". The first rank
     * to ask gets true, each time. Only for use during start(). */
    bool (*claim)(const char *resource, void *context);
    /* Puts a remark in the profile, such as why an event is absent. In choose() it may be
     * NULL, and gets what the user should know before the job starts. */
    void (*note)(const char *text, void *context);
    void *context;
};

enum sp_counter_verdict {
    SP_COUNTERS_READY,
    SP_COUNTERS_UNAVAILABLE, /* the job runs without counts */
    SP_COUNTERS_REFUSED,     /* a mistake on any machine, such as an unknown or malformed group */
};

struct sp_counter_plugin {
    /* Prints the groups of every back end on stdout. */
    int (*list_groups)(const struct sp_options *options, struct sp_error *error);

    /* Finds the back end for this rank's group, leaving this process and the hardware as they
     * were. Unless the verdict is READY, `reason` says why. */
    enum sp_counter_verdict (*choose)(const struct sp_counter_request *request,
                                      enum sp_backend *backend, struct sp_error *reason);

    /* Names the user's group files by absolute paths, so that the program may change directory. */
    void (*anchor_files)(struct sp_options *options);

    /* Starts counting with the back end that choose() gave, here or in the launcher. Called on any
     * one thread. The set is the plugin's, and lives as long as the process. */
    const struct sp_counter_set *(*start)(const struct sp_counter_request *request,
                                          enum sp_backend backend, struct sp_error *error);

    /* Writes one running total per counter, NaN where there is none. On the main thread they cover
     * the whole rank, on any other that thread. Thread-safe. After a thread's first call it must
     * be fit to run inside _exit(). */
    void (*read)(bool main_thread, double *values);

    /* Whether the main thread's totals too cover only itself. Fixed by start(). */
    bool (*counts_threads_only)(void);

    /* Enclose a write of the profiler's own, so that it is not counted as the application's I/O.
     * Thread-safe, and fit to run inside _exit(). */
    void (*begin_own_write)(void);
    void (*end_own_write)(size_t bytes);

    /* Called on a thread that has read, as it exits. */
    void (*thread_exit)(void);

    /* Releases the hardware. Never called in a forked child. Must be fit to run inside _exit(). */
    void (*stop)(void);

    /* Called in a forked child, on the forking thread. Returns whether read() still works there,
     * with the child's own counts. */
    bool (*forked)(void);
};

/* The plugin "likwid-markers": mirrors regions to LIKWID's Marker API, under likwid-perfctr -m.
 * begin() and end() are thread-safe and come properly nested on each thread. */
struct sp_marker_plugin {
    int (*start)(struct sp_error *error);
    void (*begin)(int region, const char *name);
    void (*end)(int region, const char *name);
    void (*stop)(void); /* at a normal exit of the process that called start() */
};

#endif
