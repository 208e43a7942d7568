/* The processes of a group or communicator, as world ranks. Local, and thread-safe. */
#ifndef SP_CALLS_RANK_LIST_H
#define SP_CALLS_RANK_LIST_H

#include <mpi.h>
#include <stdbool.h>

struct sp_rank_list {
    int rank, size;     /* of this process, and of its own group */
    int peer_count;     /* `size`, or that of an intercommunicator's other group */
    int *peers;         /* their world ranks, -1 outside the world; NULL if each is its own */
    int total;          /* in both groups */
    bool has_outsiders; /* some are outside the world */
    char *text;         /* such as "0-3,8", the same on all ranks */
};

/* Both fail for lack of memory, and then leave nothing to clear. */
int sp_rank_list_of_communicator(struct sp_rank_list *ranks, MPI_Comm comm);
int sp_rank_list_of_group(struct sp_rank_list *ranks, MPI_Group group);

void sp_rank_list_clear(struct sp_rank_list *ranks);

#endif
