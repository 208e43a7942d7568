/* What MPI-IO needs of the writer: hints, a path that it can take, and errors that return. Only for
 * a team of several, so only in a build with MPI. */
#ifndef SP_WRITER_MPI_IO_H
#define SP_WRITER_MPI_IO_H

#include "mpi/writer/team.h"

#ifdef HAVE_MPI

#include <limits.h>

struct sp_mpi_io {
    char name[PATH_MAX]; /* to open the file by */
    MPI_Info hints;      /* ours, and over them the user's */
    int folder;          /* open while it stands in for an awkward path, or -1 */
    MPI_Errhandler application_handler;
};

/* Not collective. Until sp_mpi_io_end(), which is due in any case, files that this process opens
 * return their errors. Hints that are too long for this MPI are left out, and if `warns` named. */
int sp_mpi_io_begin(struct sp_mpi_io *io, const char *path, const char *hints, bool warns);
void sp_mpi_io_end(struct sp_mpi_io *io);

#endif

/* Has MPI-IO create an empty file, since only then do hints set its striping. Not collective. Tells
 * nothing: whoever opens the file next meets the same failure. */
void sp_mpi_io_create(const char *path, const char *hints);

#endif
