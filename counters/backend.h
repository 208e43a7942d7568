/* What each back end offers: the OS built in, LIKWID and PAPI as plugins of their own.
 *
 * PAPI and the OS count inside the application. likwid.so is only ever loaded by the helper
 * process (see helper/channel.h), and likwid/client.c stands in for it. */
#ifndef SP_COUNTERS_BACKEND_H
#define SP_COUNTERS_BACKEND_H

#include <sched.h>
#include <stdbool.h>
#include <sys/types.h>

#include "counters/group/catalog.h"
#include "counters/group/group.h"
#include "runtime/base/process.h"

enum { SP_MAX_NOTES = 8, SP_NOTE_SIZE = 512 };

struct sp_cpus {
    cpu_set_t set[SP_MAX_CPUS / CPU_SETSIZE];
};

/* The question to a back end, and its answer. Plain data, so it can cross to a helper process. */
struct sp_setup {
    struct sp_event_list events; /* the back end settles their names, scopes and states */
    bool is_trial;               /* stop() follows at once, and nothing shared may be claimed */
    bool is_misspelt;            /* answer: the failure is the user's, on any machine */
    bool counts_threads_only;    /* answer: there are no totals over the rank */

    /* LIKWID alone. */
    struct sp_cpus cpus;
    pid_t pid;
    char rank_name[96]; /* the same in all processes of a rank, and in no other */
    enum sp_likwid_access access;
    bool take_over, needs_smt_off, owns_sockets, owns_caches;
    double constants[SP_LIKWID_CONSTANTS]; /* answer */

    char notes[SP_MAX_NOTES][SP_NOTE_SIZE]; /* answer: remarks for the profile */
    size_t note_count;
};

/* What LIKWID knows of this node. */
struct sp_machine {
    struct sp_likwid_folders groups;
    short socket_of_cpu[SP_MAX_CPUS];
};

struct sp_backend_ops {
    /* Starts counting. On failure nothing stays programmed. `request` is NULL in the helper. */
    int (*start)(struct sp_setup *setup, const struct sp_counter_request *request,
                 struct sp_error *error);

    /* Writes the running total of each event that it has one for, over the rank or the calling
     * thread. Returns NULL, or a constant sentence on why totals are missing. Thread-safe, but
     * never entered twice on one thread. */
    const char *(*read)(bool whole_rank, double *values);

    /* The operations from here on may be NULL. The first five are those of the same names in struct
     * sp_counter_plugin. */
    void (*begin_own_write)(void);
    void (*end_own_write)(size_t bytes);
    void (*thread_exit)(void);
    void (*stop)(void);
    bool (*forked)(void);

    /* Only in the helper, for counters that belong to CPUs. */
    int (*describe)(struct sp_machine *machine, struct sp_error *error);
    int (*read_cpu)(int cpu, double *values); /* with -1, the sum over the rank */
    const struct sp_marker_ops *markers;
};

extern const struct sp_backend_ops sp_os_backend;
extern const struct sp_backend_ops sp_likwid_client;

/* Whether the OS back end has an event of this name. */
bool sp_os_has_event(const char *name);

/* Asks LIKWID where its groups are. On failure `folders` holds as much as is known. */
int sp_likwid_find_folders(struct sp_likwid_folders *folders, struct sp_error *error);

/* Adds a remark, unless there are too many. */
void sp_setup_note(struct sp_setup *setup, const char *format, ...) SP_PRINTF(2);

bool sp_cpus_have(const struct sp_cpus *cpus, int cpu);
void sp_cpus_add(struct sp_cpus *cpus, int cpu);

/* Binds a thread (0 is the calling one) to one CPU. */
int sp_bind_to_cpu(pid_t thread, int cpu);

#endif
