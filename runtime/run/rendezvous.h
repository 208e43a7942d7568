/* How ranks decide, outside MPI, whether they write together.
 *
 * If only some ranks are profiled, a message of ours would reach the application or hang it. So
 * each rank announces itself in the run's folder, and the first verdict that is published binds
 * them all. The announcements are gathered up a tree, at whose root rank 0 alone publishes
 * "collective". No heap is used. Collective through files, with a bound on each wait; one thread of
 * a rank takes part. */
#ifndef SP_RUN_RENDEZVOUS_H
#define SP_RUN_RENDEZVOUS_H

#include <stdbool.h>

#include "runtime/run/folder.h"

/* How long an absent rank is waited for. */
enum { SP_GRACE_MS = 1500 };

struct sp_rendezvous {
    const struct sp_run_folder *folder;
    int rank;
    int round;              /* a rank can run several MPI programs in turn */
    int grace_ms;           /* for a rank that has not opened the run */
    int patience_ms;        /* for a rank that has opened the run, but is not here */
    void (*progress)(void); /* called while waiting; may be NULL */
    bool met_absence;       /* set if it has waited in vain for an absent rank */
};

/* Says that this rank can write collectively, in the first round that it has not been part of. */
void sp_rendezvous_announce(struct sp_rendezvous *rendezvous);

/* Returns true if all ranks will write collectively. Never waits without bound. */
bool sp_rendezvous_decide(struct sp_rendezvous *rendezvous);

/* Says that this rank will not write collectively, which releases the ranks that wait. */
void sp_rendezvous_decline(struct sp_rendezvous *rendezvous);

/* Declines in place of sp_rendezvous_announce(), in a run that may have further rounds. */
void sp_rendezvous_skip(struct sp_rendezvous *rendezvous);

#endif
