/* Finds counters that do not work. Without a real PMU, as on most virtual machines, writes to the
 * registers succeed and do nothing, and every count is 0. LIKWID cannot read a register for us, but
 * it refuses one that is in use. So a copy of the helper, made before the programming, asks for the
 * same counters afterwards: any that it is given has not kept its setting. For the helper only; not
 * thread-safe. */
#ifndef SP_COUNTERS_LIKWID_WITNESS_H
#define SP_COUNTERS_LIKWID_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

struct sp_witness {
    pid_t pid;
    int cue;
    bool *is_free; /* by event, once it has been heard; lasts as long as the process */
};

/* `events` is LIKWID's event string, with `count` entries. Sets errno on failure. */
int sp_witness_fork(struct sp_witness *witness, const char *events, int count);

/* Ends the witness. It asks only if the counters are programmed. */
void sp_witness_hear(struct sp_witness *witness, bool is_programmed);

#endif
