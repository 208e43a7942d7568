/* scope-merge --every: merges a running job again and again. */
#ifndef SP_MERGE_FOLLOW_H
#define SP_MERGE_FOLLOW_H

#include "mpi/writer/merge/merge.h"

/* Returns the exit status, once the job is over. Refuses to run as several tasks. */
int sp_merge_follow(struct sp_merge *merge);

#endif
