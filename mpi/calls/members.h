/* The members of a group or communicator, as world ranks. Local, and thread-safe. */
#ifndef SP_CALLS_MEMBERS_H
#define SP_CALLS_MEMBERS_H

#include <mpi.h>
#include <stdbool.h>

struct sp_members {
    int rank, size;     /* of this process, and of its own group */
    int peer_count;     /* `size`, or that of an intercommunicator's other group */
    int *peers;         /* their world ranks, -1 outside the world; NULL if each is its own */
    int total;          /* in both groups */
    bool has_outsiders; /* some are outside the world */
    char *text;         /* such as "0-3,8", the same on all members */
};

/* Both fail for lack of memory, and then leave nothing to clear. */
int sp_members_of_communicator(struct sp_members *members, MPI_Comm comm);
int sp_members_of_group(struct sp_members *members, MPI_Group group);

void sp_members_clear(struct sp_members *members);

#endif
