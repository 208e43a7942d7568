/* How one rank's main thread divides its time between work and waiting, and its work among the
 * regions. Times are nanoseconds. Not collective. */
#ifndef SP_WRITER_TALLY_H
#define SP_WRITER_TALLY_H

#include "mpi/writer/collect/share.h"

struct sp_rank_times {
    bool is_compared; /* not missing, and not dead long before the others */
    double window;    /* from the end of its start-up */
    double waiting;   /* in MPI calls and naps; if none were recorded, in regions named like them */
    double idle;      /* the part of `waiting` that was in an event loop instead */
    double named;     /* the rest of its time in regions */
    double polling;   /* the part of `named` in regions that call MPI_Test or the like */
    bool polls_outside;
    double longest_wait;
    double cpu, cpu_wait; /* or -1 */
};

/* One rank's calls of a path, or of a region. */
struct sp_usage {
    double calls, total, own, longest;
    double polls;         /* calls directly inside it that test for a message */
    double lent, awaited; /* of a region: how long tasks directly inside it ran, and awaited */
};

struct sp_rank_tally {
    bool has_mpi; /* whether any rank of the run has recorded an MPI call */
    struct sp_rank_times times;
    struct sp_intern names;  /* of the regions that may be work */
    struct sp_buffer usages; /* struct sp_usage, by number in `names` */
    double awaited_outside;  /* by tasks that ran inside no region but the root */
};

/* `run` is the longest window. A lack of memory shows in `usages`. */
struct sp_rank_tally sp_rank_tally_of(const struct sp_rank *rank, double run, bool has_mpi);
void sp_rank_tally_clear(struct sp_rank_tally *tally);

int64_t sp_rank_window(const struct sp_rank *rank);
bool sp_rank_calls_mpi(const struct sp_rank *rank);
bool sp_sounds_like_waiting(const char *name);

double sp_rank_useful(const struct sp_rank_times *times);
double sp_rank_outside(const struct sp_rank_times *times); /* useful, and in no region */

/* Returns the element with this name's number, zeroed if the name is new; or NULL. */
void *sp_named_element(struct sp_intern *names, struct sp_buffer *elements, size_t size,
                       const char *name);

/* Counts sleep between polls as waiting. It needs the times of all ranks. */
void sp_charge_naps(struct sp_rank_times *ranks, size_t count);

#endif
