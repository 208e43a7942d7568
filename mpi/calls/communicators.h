/* What we know of each communicator, and of the windows and files that are opened on one.
 *
 * All ranks give a communicator the same id without exchanging a message, since some of them may
 * not be profiled: it is a hash of the ranks, the parent's id, and the number of communicators
 * that were made from that parent before. One whose making we did not see has only its ranks and
 * its kind of topology, since MPI gives a communicator no name that all ranks share. If a second
 * has the same, its id tells the writer so; see SP_COMMUNICATOR_IS_FIRST.
 *
 * Local and thread-safe. Handles must be valid, unless they are only forgotten. */
#ifndef SP_CALLS_COMMUNICATORS_H
#define SP_CALLS_COMMUNICATORS_H

#include <mpi.h>
#include <stdatomic.h>

#include "mpi/calls/handles.h"
#include "mpi/calls/rank_list.h"
#include "runtime/base/compiler.h"
#include "runtime/internal/link.h"

struct sp_communicator {
    struct sp_handle spare;
    _Atomic uintptr_t key; /* 0 once MPI has freed it */
    struct sp_mpi_communicator description;
    struct sp_rank_list ranks;
    atomic_int references;
    uint64_t children;
    bool is_unseen; /* we did not see it made */
    char name[MPI_MAX_OBJECT_NAME];
};

/* Each result lives as long as the handle. It has no ranks, and the id 0, for lack of memory and
 * for a file that we did not see opened. */
struct sp_communicator *sp_communicator_look_up(MPI_Comm comm);
struct sp_communicator *sp_communicator_of_win(MPI_Win win);
struct sp_communicator *sp_communicator_of_file(MPI_File file);

/* A locked instruction would be a good part of what a receive costs us. */
static inline int sp_communicator_add_references(struct sp_communicator *communicator, int change)
{
    if (SP_UNLIKELY(sp_handles_are_shared))
        return atomic_fetch_add(&communicator->references, change) + change;
    int count = atomic_load_explicit(&communicator->references, memory_order_relaxed) + change;
    atomic_store_explicit(&communicator->references, count, memory_order_relaxed);
    return count;
}

/* Frees the record of a communicator that has no references left. */
void sp_communicator_recycle(struct sp_communicator *communicator);

/* A request may outlive its communicator. Returns the argument. */
static inline struct sp_communicator *sp_communicator_retain(struct sp_communicator *communicator)
{
    sp_communicator_add_references(communicator, 1);
    return communicator;
}

static inline void sp_communicator_release(struct sp_communicator *communicator)
{
    if (sp_communicator_add_references(communicator, -1) == 0)
        sp_communicator_recycle(communicator);
}

/* Gives `child` its id, after all ranks of `parent` have made it.
 * `child` may be MPI_COMM_NULL, or not be ready for use. */
void sp_communicator_derive(MPI_Comm parent, MPI_Comm child);

/* Gives a communicator its id, after only its own ranks have made it. The profile gets a note if
 * some of them are of another job. */
void sp_communicator_assemble(MPI_Comm comm, int tag);

void sp_win_opened(MPI_Win win, MPI_Comm comm);
void sp_file_opened(MPI_File file, MPI_Comm comm);

/* Before the handle is freed. */
void sp_communicator_forget(MPI_Comm comm);
void sp_win_forget(MPI_Win win);
void sp_file_forget(MPI_File file);

enum { SP_RECENT_COMMUNICATORS = 256 };
extern SP_PRIVATE struct sp_communicator *_Atomic sp_recent_communicators[SP_RECENT_COMMUNICATORS];

static inline struct sp_communicator *_Atomic *sp_communicator_slot(MPI_Comm comm)
{
    return &sp_recent_communicators[sp_handle_hash(SP_KEY(comm)) % SP_RECENT_COMMUNICATORS];
}

/* Like sp_communicator_look_up(), but with no lock and no MPI call if it was used recently. */
static inline struct sp_communicator *sp_communicator_of(MPI_Comm comm)
{
    struct sp_communicator *record = *sp_communicator_slot(comm);
    return SP_LIKELY(record && record->key == SP_KEY(comm)) ? record
                                                            : sp_communicator_look_up(comm);
}

/* Returns -1 for a process outside the world, and for what is not a rank. */
static inline int sp_world_rank(const struct sp_communicator *communicator, int peer)
{
    const struct sp_rank_list *ranks = &communicator->ranks;
    if (peer < 0 || peer >= ranks->peer_count)
        return -1;
    return ranks->peers ? ranks->peers[peer] : peer;
}

#endif
