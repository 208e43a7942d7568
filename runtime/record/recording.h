/* What one process records for one run, between two checkpoints: a journal, and the state that its
 * lanes share. Thread-safe. */
#ifndef SP_RECORD_RECORDING_H
#define SP_RECORD_RECORDING_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/base/intern.h"
#include "runtime/base/options.h"
#include "runtime/journal/spool.h"
#include "runtime/journal/store.h"
#include "runtime/mpi_calls.h"
#include "runtime/plugins/counters.h"

/* Where a recording starts, which may be before it is made. */
struct sp_origin {
    struct sp_clock_point clock;
    int64_t cpu_ns;
};

struct sp_recording_setup {
    const char *folder;
    const char *mirror;   /* the folder that it is mirrored to, or NULL */
    bool shares_max_size; /* with the rank's other processes, as a default size is */
    const struct sp_options *options;
    struct sp_origin origin;
    unsigned flags;                                 /* enum sp_journal_flags */
    const struct sp_counter_set *counters;          /* or NULL */
    const struct sp_counter_plugin *counter_plugin; /* reads them */
};

struct sp_live_thread {
    struct sp_live_thread *next;
    struct sp_activity_block *record;
    pid_t tid;
    int64_t cpu_start_ns; /* or -1 */
};

struct sp_window {
    struct sp_window_block *block; /* NULL if there is none */
    uint64_t offset;
    uint32_t words; /* that it has room for */
};

struct sp_spare_window {
    struct sp_window window;
    struct sp_spare_window *next;
};

/* Troubles that are reported once for each recording. */
enum sp_trouble {
    SP_TROUBLE_UNMATCHED_END,
    SP_TROUBLE_DEPTH,
    SP_TROUBLE_PATHS,
    SP_TROUBLE_REGIONS,
    SP_TROUBLE_LONG_NAME,
    SP_TROUBLE_NO_MEMORY,
    SP_TROUBLE_TIMELINE,
    SP_TROUBLE_STORE,
    SP_TROUBLE_ANNOTATIONS,
    SP_TROUBLE_COMMUNICATORS,
    SP_TROUBLE_SUSPENDED_COUNTS,
    SP_TROUBLE_STACKS,
    SP_TROUBLE_TIMERS,
    SP_TROUBLE_TABLES,
    SP_TROUBLE_MPI_GAPS, /* the last, since each enum sp_mpi_gap is added to it */
};

struct sp_recording {
    /* Fixed once it is made. */
    const struct sp_counter_plugin *counter_plugin; /* NULL without counters */
    size_t counter_count, node_size;
    char tags[sizeof((struct sp_options *)0)->tag];
    char enabled_tags[sizeof((struct sp_options *)0)->enable_tags];
    uint64_t max_events;
    char mirror[PATH_MAX]; /* or "" */
    uint64_t start_ticks;
    bool counts_mpi_calls, enables_all_tags;
    bool shares_max_events; /* with the rank's other processes */
    bool may_outlive_run;   /* a session's worker's, whose folder the write removes */
    bool starts_small;      /* a child's, which may be one of thousands */

    /* A module may set these as it opens the recording. */
    const struct sp_region_hooks *region_hooks; /* or NULL */
    unsigned hook_modes;                        /* for the module that has the hooks */

    atomic_int references;
    atomic_uint modules;                  /* a bit for each that takes part */
    struct sp_open_table *_Atomic tables; /* a list, which grows under `lock`; see tables.h */
    void (*destroy_tables)(struct sp_open_table *tables);
    atomic_uint troubles;
    atomic_bool keeps_timeline;
    atomic_bool sealed;
    atomic_bool is_paused, was_paused;
    atomic_size_t annotation_bytes;
    atomic_bool has_task_lanes;
    atomic_bool is_sampled;
    /* If set, called before the journal is unmapped. */
    void (*_Atomic detach_stacks)(struct sp_recording *recording);
    const struct sp_memory_block *_Atomic memory;   /* if its allocations are sampled */
    struct sp_lane_block *_Atomic first_lane_block; /* or NULL */
    struct sp_lane *_Atomic leading_lane;           /* the root's or the main thread's, or NULL */
    _Atomic uint64_t tracked_tasks, grown_window_bytes;

    pthread_mutex_t lock; /* for the rest of this group */
    struct sp_store store;
    struct sp_intern known_regions, known_communicators, texts;
    struct sp_spare_window *spare_windows;
    struct sp_live_thread *live_threads; /* guarded by the lock of the channels instead */
    struct sp_intern known_lines;
    struct sp_line_block **lines; /* by number in known_lines */
    uint32_t lane_count, whole_windows;
    bool takes_no_communicators;

    struct sp_schedule schedule_at_start; /* set as the header is: by one thread at a time */

    pthread_mutex_t spool_lock; /* for the rest */
    struct sp_spool spool;
    uint64_t spooled_events, granted_events;
    bool disk_was_full;
    int64_t next_save_ns;
};

/* The origin of a recording that starts now. */
struct sp_origin sp_origin_now(void);

/* Returns a recording with one reference, or NULL for lack of memory. */
struct sp_recording *sp_recording_create(const struct sp_recording_setup *setup);
void sp_recording_retain(struct sp_recording *recording);
void sp_recording_release(struct sp_recording *recording);

/* In a forked child: lets go of the parent's files. Only release may follow. */
void sp_recording_disown(struct sp_recording *recording);

void sp_recording_set_property(struct sp_recording *recording, const char *key, const char *value);

/* Notes that the program's start-up is over. */
void sp_recording_mark_started_up(struct sp_recording *recording);

/* Notes the time and the resources used, and moves to `state`. Fit for _exit(). */
void sp_recording_set_state(struct sp_recording *recording, enum sp_journal_state state,
                            int exit_status);

/* Puts a sentence in the profile. */
void sp_recording_note(struct sp_recording *recording, const char *text);

/* Warns and puts a note in the profile, the first time that this trouble comes up. */
void sp_recording_report(struct sp_recording *recording, enum sp_trouble trouble,
                         const char *format, ...) SP_PRINTF(3);

/* For lanes. Each returns a block that the lane must publish, or NULL for lack of memory. */
void *sp_recording_allocate(struct sp_recording *recording, size_t size);
struct sp_lane_block *sp_recording_add_lane(struct sp_recording *recording);

/* sp_recording_allocate() for a signal handler. It also fails if the journal is busy, perhaps with
 * this very thread. */
void *sp_recording_try_allocate(struct sp_recording *recording, size_t size);

/* Makes sure that the journal has this region's name. */
int sp_recording_add_region(struct sp_recording *recording, int id);

/* Makes sure that the journal has this communicator. Returns its number there, from 0, or -1. */
int sp_recording_add_communicator(struct sp_recording *recording,
                                  const struct sp_mpi_communicator *communicator);

/* Makes sure that the journal has a text, and returns its number, from 0, or -1. The bytes that a
 * new one takes are added to `spent`, which may be NULL. */
int sp_recording_add_text(struct sp_recording *recording, const char *text, atomic_size_t *spent);

void sp_recording_add_source(struct sp_recording *recording, int region, const char *text);

void sp_recording_pause(struct sp_recording *recording, bool is_paused);

/* Gives a new recording its on/off state: the one that its rank was last switched to, or else the
 * default. */
void sp_recording_place_switch(struct sp_recording *recording, bool is_off_by_default);

/* What a process may spend on one thing that goes with its timeline, such as windows: `most`
 * bytes, or less under a small default size. */
static inline uint64_t sp_recording_allowance(const struct sp_recording *recording, uint64_t most)
{
    enum { LEAST = 128 << 10 };
    uint64_t share = LEAST + recording->max_events / 4 * SP_FILE_EVENT_SIZE;
    return recording->shares_max_events && share < most ? share : most;
}

/* Whether recording was switched off from outside the program. Signal-safe. */
static inline bool sp_recording_is_switched_off(const struct sp_recording *recording)
{
    const struct sp_journal_header *header = recording->store.header;
    return header && header->on_off.off_since_ns != 0;
}

/* Whether recording is paused by the program or switched off from outside. Signal-safe. Ask this,
 * and not `is_paused`. */
static inline bool sp_recording_is_paused(const struct sp_recording *recording)
{
    return recording->is_paused || sp_recording_is_switched_off(recording);
}

#endif
