/* How a language binding tells the recorder of its threads and tasks. Not installed.
 *
 * A task is anything that shares a thread with others and can be suspended inside a region. Calls
 * go to the lane of the thread's current task. The binding serialises these functions, as Python's
 * GIL does, except for the two that begin and end a call. They keep errno, and none is collective.
 */
#ifndef SP_CONCURRENCY_H
#define SP_CONCURRENCY_H

#include <stdint.h>
#include <sys/types.h>

#include "runtime/bindings.h"

/* From now on the run, like the launcher's, keeps what sp_thread_note() and sp_task_measure() say.
 */
SP_PRIVATE void sp_run_track(struct sp_run *run);

struct sp_thread {
    pid_t tid;
    uint64_t ident;
    const char *name;
    bool is_daemon;
    bool has_ended; /* it is about to */
};

/* Records a living thread, from any thread. Its CPU time is that between the first note of it and
 * the last. */
SP_PRIVATE void sp_thread_note(const struct sp_thread *thread);

struct sp_task;

enum sp_task_kind { SP_TASK_COROUTINE, SP_TASK_GREENLET };

/* Returns NULL for lack of memory. */
SP_PRIVATE struct sp_task *sp_task_create(enum sp_task_kind kind);

/* Frees the task, and ends the calls that it has left open. Accepts NULL. */
SP_PRIVATE void sp_task_destroy(struct sp_task *task);

/* Suspends the calling thread's current task, and resumes `task`. NULL is the thread itself. */
SP_PRIVATE void sp_task_switch(struct sp_task *task);

/* How the recorder finds the running task by itself, for calls that bypass the binding. Both are
 * about the calling thread, and must be safe in a signal handler and without the GIL. */
struct sp_task_probe {
    uint64_t (*version)(void); /* changes at each switch */
    /* The context that is entered, or the one around `inner`; NULL if there is none. */
    const void *(*context)(const void *inner);
};

/* Tells that `task` runs in the thread's present context. NULL is the thread itself.
 * Keeps the pointer to the probe, for good. */
SP_PRIVATE void sp_task_seen(struct sp_task *task, const struct sp_task_probe *probe);

struct sp_channel;

/* Like sp_begin() and sp_end(), for a binding that has told of the running task. `named` is from
 * sp_run_channel(), or NULL. `holder` is the address of the generator that is running, or NULL: a
 * generator's calls may overlap others without being inside them. */
SP_PRIVATE int sp_call_begin(const struct sp_channel *named, int region, const void *holder);
SP_PRIVATE int sp_call_end(const struct sp_channel *named, int region, const void *holder);

/* Whether the task has an open call. */
SP_PRIVATE bool sp_task_is_busy(const struct sp_task *task);

/* Switches to the thread if its current task is not measured and has no open call. */
SP_PRIVATE void sp_task_settle(void);

/* Promises that every switch from and to the task is told as it happens. Then it gets a lane of
 * its own, and the time that its regions spend suspended is recorded. */
SP_PRIVATE void sp_task_measure(struct sp_task *task);

/* Takes the promise of sp_task_measure() back. */
SP_PRIVATE void sp_task_stop_measuring(struct sp_task *task);

/* Whether sp_task_name() has any effect: the task is measured, and is within the limit. */
SP_PRIVATE bool sp_task_has_record(const struct sp_task *task);

/* NULL leaves a name as it is. */
SP_PRIVATE void sp_task_name(struct sp_task *task, const char *name, const char *coroutine);

/* The task has returned. Calls that it has left open end. */
SP_PRIVATE void sp_task_finish(struct sp_task *task);

#endif
