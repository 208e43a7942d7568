/* What a module does in a job; description.h says what a module is. It keeps its measurements with
 * sp_table_add(). Each operation runs as the profiler's own work, none is collective, and all but
 * `open` may be NULL. The recording stays the caller's. */
#ifndef SP_MODULES_MODULE_H
#define SP_MODULES_MODULE_H

#include "runtime/record/recording.h"

struct sp_module {
    /* A recording has begun. Returns whether the module takes part in it; if not, it is only asked
     * again at sp_start_sampling(). The channels are locked. */
    bool (*open)(struct sp_recording *recording, const struct sp_options *options);
    /* Comes four times a second, on a thread that exists only for modules that have this. */
    void (*tick)(struct sp_recording *recording);
    /* Whether `tick` has anything to do in this process, which is otherwise spared the thread. */
    bool (*needs_ticks)(void);
    /* Brings the journal up to date, at sp_flush() and before a normal end. It may be slow. */
    void (*flush)(struct sp_recording *recording);
    /* The recording ends, or reaches a checkpoint. Unless `is_normal`, the process is in _exit(),
     * so this must be signal-safe. */
    void (*close)(struct sp_recording *recording, bool is_normal);
    /* Comes in a forked child, which starts without recordings, to every module. */
    void (*forked)(void);
    /* For a module that samples stacks: whether a child process without regions should leave its
     * journal. It must be signal-safe. */
    bool (*is_worth_keeping)(const struct sp_recording *recording);
};

#endif
