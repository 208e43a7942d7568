/* Finds counters that do not work. Without a real PMU, as on most virtual machines, writes to the
 * registers succeed and do nothing, and every count is 0. LIKWID cannot read a register for us, but
 * it refuses one that is in use. So a copy of the helper, made before the programming, asks for the
 * same counters afterwards: any that it is given has not kept its setting. For the helper only; not
 * thread-safe. */
#ifndef SP_COUNTERS_LIKWID_COUNTER_PROBE_H
#define SP_COUNTERS_LIKWID_COUNTER_PROBE_H

#include <stdbool.h>
#include <sys/types.h>

struct sp_counter_probe {
    pid_t pid;
    int cue;
    bool *is_free; /* by event, after the finish; lasts as long as the process */
};

/* Forks the probe, before the counters are programmed. `events` is LIKWID's event string, with
 * `count` entries. Sets errno on failure. */
int sp_counter_probe_fork(struct sp_counter_probe *probe, const char *events, int count);

/* Has the probe ask for the counters if they are programmed, and waits for its end. */
void sp_counter_probe_finish(struct sp_counter_probe *probe, bool is_programmed);

#endif
