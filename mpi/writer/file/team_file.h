/* Opens an HDF5 file for the whole team: through MPI-IO, unless the team is one process. */
#ifndef SP_WRITER_TEAM_FILE_H
#define SP_WRITER_TEAM_FILE_H

#include "mpi/writer/file/draft.h"
#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/mpi_io.h"

struct sp_team_file {
    hid_t file;
    hid_t transfer; /* makes H5Dwrite() collective */
#ifdef HAVE_MPI
    struct sp_mpi_io io;
#endif
};

/* Both are collective, and fail on all members or none. Close only what was opened. */
int sp_team_file_open(struct sp_team_file *file, struct sp_team *team, const struct sp_draft *draft,
                      struct sp_error *error);

/* `result` is that of the work on the file. If it is negative, its error is kept. */
int sp_team_file_close(struct sp_team_file *file, struct sp_team *team, int result,
                       struct sp_error *error);

#endif
