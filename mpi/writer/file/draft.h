/* The file under its temporary name, and the disk space for it.
 *
 * HDF5 and MPI-IO must never meet a full disk: they then hang, crash later, or silently leave
 * zeros. So space is set aside before each step that writes. Not collective. */
#ifndef SP_WRITER_DRAFT_H
#define SP_WRITER_DRAFT_H

#include "mpi/writer/request.h"

/* Plain data. */
struct sp_draft {
    char path[PATH_MAX];
    char hints[SP_HINTS_SIZE]; /* for MPI-IO, which needs the same on all members */
    bool reserved; /* false where the file system cannot set space aside; rows must be verified */
};

/* Creates an HDF5 file without content, with room to grow to `size`. It is striped as the
 * run's hints say if it is `for_mpi_io`. */
int sp_draft_create(struct sp_draft *draft, const struct sp_write_request *request, uint64_t size,
                    bool for_mpi_io, struct sp_error *error);

/* For a draft that is not reserved: fills part `part` of `parts` of its `size` with zeros, which
 * finds a quota that the free space does not show. */
int sp_draft_occupy(const struct sp_draft *draft, uint64_t size, int part, int parts,
                    struct sp_error *error);

/* Makes room for `size` more bytes in a closed draft. */
int sp_draft_extend(const struct sp_draft *draft, uint64_t size, struct sp_error *error);

/* Gives back the room that was not used. */
int sp_draft_trim(const struct sp_draft *draft, struct sp_error *error);

void sp_draft_discard(struct sp_draft *draft);

/* Removes this process's latest draft. For the handler of a signal that ends it. */
void sp_draft_abandon(void);

/* Removes the run's drafts whose writers died. Those on other nodes cannot be asked, and count as
 * dead if `job_is_over`, or if they have not written for a minute. */
void sp_draft_sweep(const struct sp_write_request *request, bool job_is_over);

#endif
