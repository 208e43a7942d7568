#include "mpi/writer/file/team_file.h"

#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/room.h"

#ifdef HAVE_MPI

/* Across nodes, Open MPI keeps the shared pointer in a file beside the draft. If its first process
 * cannot create that, the others wait for ever. */
static bool has_room_beside(const char *path)
{
    char folder[PATH_MAX];
    sp_path_parent(folder, path);
    return sp_room_in_folder(folder, 0);
}

static int open_together(struct sp_team_file *file, struct sp_team *team,
                         const struct sp_draft *draft, struct sp_error *error)
{
    struct sp_mpi_io *io = &file->io;
    hid_t properties = sp_h5_access();
    int result = 0;
    if (sp_mpi_io_begin(io, draft->path, draft->hints, false) < 0 ||
        access(io->name, R_OK | W_OK) < 0)
        result = sp_fail(error, "process %d cannot reach %s: %m", team->member, draft->path);
    else if (team->member == 0 && !has_room_beside(draft->path))
        result = sp_fail(error, "the disk has no room for the files of MPI-IO");
    result = sp_team_agree(team, result, error);
    /* These duplicate the communicator, so all members call them or none. */
    if (result == 0 && (H5Pset_fapl_mpio(properties, team->communicator, io->hints) < 0 ||
                        H5Pset_dxpl_mpio(file->transfer, H5FD_MPIO_COLLECTIVE) < 0))
        result = sp_h5_fail(error, "cannot set up MPI-IO");
    result = sp_team_agree(team, result, error);
    if (result == 0 && (file->file = H5Fopen(io->name, H5F_ACC_RDWR, properties)) < 0)
        result = sp_h5_fail(error, "cannot open the file with MPI-IO");
    sp_h5_release(properties);
    return result;
}

#endif

static int open_file(struct sp_team_file *file, struct sp_team *team, const struct sp_draft *draft,
                     struct sp_error *error)
{
#ifdef HAVE_MPI
    if (team->size > 1)
        return open_together(file, team, draft, error);
#else
    (void)team;
#endif
    file->file = sp_h5_open(draft->path, H5F_ACC_RDWR);
    return file->file < 0 ? sp_h5_fail(error, "cannot open the file") : 0;
}

static void release(struct sp_team_file *file, const struct sp_team *team)
{
    sp_h5_release(file->transfer);
#ifdef HAVE_MPI
    if (team->size > 1)
        sp_mpi_io_end(&file->io);
#else
    (void)team;
#endif
}

int sp_team_file_open(struct sp_team_file *file, struct sp_team *team, const struct sp_draft *draft,
                      struct sp_error *error)
{
    *file = (struct sp_team_file){.file = -1, .transfer = H5Pcreate(H5P_DATASET_XFER)};
    if (sp_team_agree(team, open_file(file, team, draft, error), error) == 0)
        return 0;
    release(file, team);
    return -1;
}

int sp_team_file_close(struct sp_team_file *file, struct sp_team *team, int result,
                       struct sp_error *error)
{
    if (H5Fclose(file->file) < 0 && result == 0)
        result = sp_h5_fail(error, "cannot close the file");
    release(file, team);
    return sp_team_agree(team, result, error);
}
