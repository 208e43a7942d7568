/* One rank, as its journals tell it: what the writer and every other consumer read.
 *
 * The rank may be finished, dead or running. Times are nanoseconds; instants count from the Unix
 * epoch, on the job's time axis (alignment.h). Strings are as the application gave them, so
 * perhaps not UTF-8. Everything belongs to the sp_rank. No file stays open. Not thread-safe, not
 * collective. */
#ifndef SP_JOURNAL_RANK_H
#define SP_JOURNAL_RANK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "runtime/base/error.h"
#include "runtime/journal/category.h"
#include "runtime/journal/format.h"
#include "runtime/journal/sites.h"
#include "runtime/plugins/counters.h"
#include "runtime/run/folder.h"
#include "runtime/tracing.h"

struct sp_region_info {
    const char *name;
    const char *tags;     /* comma-separated, or "" */
    const char *file;     /* or "" */
    int line;             /* or -1 */
    const char *source;   /* its text, or "" */
    const char *category; /* see category.h */
};

struct sp_timed_line {
    struct sp_source_line source;
    int64_t hits, time_ns;
};

struct sp_volume {
    uint64_t messages, bytes;
};

struct sp_peer {
    int32_t rank;
    struct sp_volume sent;
};

struct sp_communicator_info {
    uint64_t id; /* the same on all its members */
    int32_t size;
    const char *name, *ranks;
};

/* A node of a lane's call tree. With no calls, completed or open, it only places its children. */
struct sp_path {
    int32_t parent; /* an earlier index in the same lane, or -1 */
    const struct sp_region_info *region;
    uint64_t calls;
    int64_t total_ns, self_ns, min_ns, max_ns; /* over completed calls; 0 without any */
    bool open;                                 /* the lane died, or still is, inside it */
    int64_t open_since_ns;                     /* if open */
    const double *counts;      /* NULL, or one per counter of the lane, NaN where absent */
    int64_t counted_ns;        /* the time that the counts cover: a formula's `time` */
    uint64_t empty_polls;      /* calls that have no event on purpose */
    struct sp_volume *volumes; /* NULL, or one for each enum sp_message_kind */
};

/* As struct sp_annotation_entry has it. */
struct sp_annotation {
    int64_t start_ns;
    int32_t path;     /* index in the lane, or -1 */
    const char *text; /* or NULL */
};

enum sp_lane_kind {
    SP_LANE_MAIN,    /* the rank's main thread */
    SP_LANE_THREAD,  /* another of its threads */
    SP_LANE_PROCESS, /* a thread of one of its other processes */
    SP_LANE_TASK,    /* an asyncio task, or several that came one after the other */
    SP_LANE_GREENLET,
};

/* What a run that tracks threads or tasks knows of one. What does not apply is -1. */
struct sp_activity {
    const char *name, *coroutine;
    int64_t start_ns, end_ns; /* `end_ns` is -1 while it lives */
    int64_t cpu_ns, ident;
    int64_t steps, running_ns, awaiting_ns;
    int32_t is_daemon;
};

struct sp_rank_lane {
    enum sp_lane_kind kind;
    char name[64];
    int32_t pid, tid;
    bool is_on_main_thread;             /* the rank's main thread, or tasks on it */
    bool hides_awaits;                  /* calls were suspended, for a time that is not known */
    const struct sp_activity *activity; /* or NULL */
    struct sp_path *paths;
    size_t path_count;
    int32_t root; /* index of the path that is the rank's root region, or -1 */
    uint64_t event_count;
    const struct sp_counter_set *counters; /* or NULL */
    bool counts_whole_rank;                /* else the counts are this thread's */
    struct sp_lane_timeline *timeline;     /* for sp_events_visit() */
    struct sp_annotation *annotations;
    size_t annotation_count;
    uint64_t message_count;
    struct sp_message_log *messages; /* for sp_messages_visit() */
    uint32_t id_in_journal;
};

static inline bool sp_lane_is_of_tasks(const struct sp_rank_lane *lane)
{
    return lane->kind == SP_LANE_TASK || lane->kind == SP_LANE_GREENLET;
}

enum sp_rank_status { SP_RANK_FINISHED, SP_RANK_UNFINISHED, SP_RANK_MISSING };

struct sp_property {
    const char *key, *value;
};

struct sp_rank {
    int rank;
    enum sp_rank_status status;
    bool running;     /* one of its processes is known to be alive and recording */
    bool may_change;  /* running, or unfinished on a node that we cannot ask */
    bool damaged;     /* part of its journals could not be read; a note says which */
    bool lags;        /* a journal is partly in its process's memory, so the file may be behind */
    int exit_status;  /* or -1 if it is not known */
    int signal;       /* that it died of, or -1 */
    int64_t start_ns; /* 0 if missing */
    int64_t end_ns;   /* its end, or when it was last heard from */
    int64_t clock_error_ns; /* how far its instants may be off; -1 on the node's wall clock */
    int64_t cpu_time_ns, peak_rss_bytes; /* -1 if not known */
    int64_t startup_ns;                  /* until MPI_Init returned; or -1 */
    int64_t main_cpu_ns, cpu_wait_ns;    /* the main thread's, after start-up; or -1 */
    int64_t off_ns;                      /* how long recording was switched off, after start-up */
    double event_cost_ns;                /* measured cost of one region call; NaN if not known */
    uint64_t dropped_events;   /* completed calls that the timeline should have, but lacks */
    uint64_t dropped_messages; /* messages that the timeline should have, but lacks */
    uint64_t unmatched_ends;
    uint64_t overflow_calls; /* calls past the limits on depth, paths or regions */

    struct sp_rank_lane *lanes; /* the main lane first */
    size_t lane_count;

    struct sp_communicator_info *communicators; /* those that its messages name; ids may repeat */
    size_t communicator_count;
    struct sp_peer *peers; /* by rank */
    size_t peer_count;
    uint64_t sends_by_size[SP_SIZE_CLASSES];

    struct sp_rank_table *tables; /* a list of what modules measured; see tables.h */

    struct sp_timed_line *lines; /* a line comes once for each process */
    size_t line_count;

    struct sp_stack_frame *stack_frames;
    struct sp_site *sites;
    size_t stack_frame_count, site_count;

    /* Of the process that is the rank: host, cpus, node_cpus, numa_nodes, pinning, command,
     * working_directory, user, cpu_model, kernel, clock, modules, omp_num_threads, job_id, step_id,
     * job_name, array_job_id, array_task_id, version. Any may be absent. */
    struct sp_property *properties;
    size_t property_count;

    /* Sentences for the user on what was lost or could not be measured, each once. Like causes
     * give the same text on every rank. */
    const char **notes;
    size_t note_count;

    struct sp_pool *pool; /* holds all of the above */
};

/* A missing rank, or NULL for lack of memory. loading.h makes one from journals. */
struct sp_rank *sp_rank_create(int rank);
void sp_rank_destroy(struct sp_rank *rank);

/* Copies the text, unless the rank has that note. */
void sp_rank_add_note(struct sp_rank *rank, const char *text);

/* Adds a note, and marks the rank as damaged, so that a merge keeps its journals. */
void sp_rank_add_damage(struct sp_rank *rank, const char *text);

/* As the file spells them. */
static inline const char *sp_rank_status_name(enum sp_rank_status status)
{
    static const char *const names[] = {[SP_RANK_FINISHED] = "finished",
                                        [SP_RANK_UNFINISHED] = "unfinished",
                                        [SP_RANK_MISSING] = "missing"};
    return names[status];
}

static inline const char *sp_lane_kind_name(enum sp_lane_kind kind)
{
    static const char *const names[] = {[SP_LANE_MAIN] = "main",
                                        [SP_LANE_THREAD] = "thread",
                                        [SP_LANE_PROCESS] = "process",
                                        [SP_LANE_TASK] = "task",
                                        [SP_LANE_GREENLET] = "greenlet"};
    return names[kind];
}

/* Both return "" for an absent property. The last of a key counts. */
const char *sp_property_find(const struct sp_property *properties, size_t count, const char *key);
const char *sp_rank_property(const struct sp_rank *rank, const char *key);

/* Packed, so that it can be a row of the file's table as it is. */
struct __attribute__((packed)) sp_event {
    int64_t start_ns, duration_ns;
    int32_t path; /* index in the lane */
};

typedef int sp_events_visitor(const struct sp_event *events, size_t count, void *context);

/* Visits the first `count` of a lane's event_count events in the order in
 * which they ended and in bounded memory. If the visitor returns -1, so does this, and it leaves
 * the error alone. */
int sp_events_visit(const struct sp_rank_lane *lane, uint64_t count, sp_events_visitor *visitor,
                    void *context, struct sp_error *error);

struct sp_message {
    int32_t path, end_path; /* indices in the lane */
    int32_t kind, peer, tag;
    int32_t communicator; /* index in the rank, or -1 */
    int64_t bytes, posted_ns, start_ns, end_ns;
};

typedef int sp_message_visitor(const struct sp_message *message, void *context);

/* Visits the first `count` of a lane's message_count messages, in bounded memory. If the visitor
 * returns -1, so does this, and it leaves the error alone. */
int sp_messages_visit(const struct sp_rank_lane *lane, uint64_t count, sp_message_visitor *visitor,
                      void *context, struct sp_error *error);

#endif
