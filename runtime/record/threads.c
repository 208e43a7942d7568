/* The records of threads, in runs that track them. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/concurrency.h"
#include "runtime/record/clock.h"
#include "runtime/record/routes.h"

/* The kernel's id of a thread's CPU clock. pthread_getcpuclockid() gives the same, but crashes on
 * a thread that has just gone. */
static int64_t cpu_ns_of(pid_t tid)
{
    enum { PER_THREAD = 4, SCHEDULER_CLOCK = 2 };
    struct timespec time;
    if (clock_gettime((clockid_t)(~(unsigned)tid << 3 | PER_THREAD | SCHEDULER_CLOCK), &time) < 0)
        return -1;
    return sp_timespec_ns(time);
}

static struct sp_live_thread *add_thread(struct sp_recording *recording, pid_t tid)
{
    struct sp_live_thread *live = malloc(sizeof *live);
    struct sp_activity_block *record =
        live ? sp_recording_allocate(recording, sizeof *record) : NULL;
    if (!record) {
        free(live);
        return NULL;
    }
    record->tid = tid;
    record->start = sp_clock_ticks();
    record->cpu_ns = -1;
    *live = (struct sp_live_thread){NULL, record, tid, cpu_ns_of(tid)};
    return live;
}

static void note(const struct sp_channel *channel, struct sp_lane *lane, void *context)
{
    (void)channel;
    const struct sp_thread *thread = context;
    struct sp_live_thread **link = &lane->recording->live_threads;
    while (*link && (*link)->tid != thread->tid)
        link = &(*link)->next;
    int64_t cpu_ns = *link ? cpu_ns_of(thread->tid) : -1;
    if (!*link && !(*link = add_thread(lane->recording, thread->tid)))
        return;
    struct sp_live_thread *live = *link;
    struct sp_activity_block *record = live->record;
    if (live->cpu_start_ns >= 0 && cpu_ns >= live->cpu_start_ns)
        record->cpu_ns = cpu_ns - live->cpu_start_ns;
    record->ident = thread->ident;
    record->is_daemon = thread->is_daemon;
    snprintf(record->name, sizeof record->name, "%s", thread->name);
    sp_block_publish(&record->block, SP_BLOCK_ACTIVITY);
    if (thread->has_ended) {
        record->end = sp_clock_ticks();
        *link = live->next;
        free(live);
    }
}

void sp_thread_note(const struct sp_thread *thread)
{
    struct sp_thread copy = *thread;
    sp_routes_visit_tracking(note, &copy);
}
