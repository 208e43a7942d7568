#include "mpi/writer/file/team_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"

#ifdef HAVE_MPI

static int use_mpi_io(hid_t access, hid_t transfer, const struct sp_team *team)
{
    MPI_Info hints;
    if (MPI_Info_create(&hints) != MPI_SUCCESS)
        return -1;
    /* The default buffer costs an aggregating rank tens of MiB, and is no faster. */
    bool failed = MPI_Info_set(hints, "cb_buffer_size", "4194304") != MPI_SUCCESS ||
                  H5Pset_fapl_mpio(access, team->communicator, hints) < 0 ||
                  H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE) < 0;
    MPI_Info_free(&hints);
    return failed ? -1 : 0;
}

/* A new file inherits the handler of MPI_FILE_NULL, which the application may have made fatal. */
static hid_t open_returning_errors(const char *name, hid_t access)
{
    MPI_Errhandler handler;
    if (MPI_File_get_errhandler(MPI_FILE_NULL, &handler) != MPI_SUCCESS)
        return H5Fopen(name, H5F_ACC_RDWR, access);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    hid_t file = H5Fopen(name, H5F_ACC_RDWR, access);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    return file;
}

/* MPI-IO takes what precedes a colon for the name of a file system, and Open MPI copies the path
 * into a buffer of 256 bytes. Such a path is reached through a descriptor of its folder. */
static int name_for_mpi_io(char name[PATH_MAX], struct sp_team_file *file, const char *path)
{
    enum { MAX_LENGTH = 200 };
    if (!strchr(path, ':') && strlen(path) <= MAX_LENGTH)
        return sp_path(name, "%s", path);
    sp_path_parent(name, path);
    file->folder = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file->folder < 0)
        return -1;
    return sp_path(name, "/proc/self/fd/%d/%s", file->folder, basename(path));
}

static int open_together(struct sp_team_file *file, struct sp_team *team, const char *path,
                         struct sp_error *error)
{
    char name[PATH_MAX];
    hid_t properties = sp_h5_access();
    int result = 0;
    if (use_mpi_io(properties, file->transfer, team) < 0)
        result = sp_h5_fail(error, "cannot set up MPI-IO");
    else if (name_for_mpi_io(name, file, path) < 0 || access(name, R_OK | W_OK) < 0)
        result = sp_fail(error, "process %d cannot reach %s: %m", team->member, path);
    result = sp_team_agree(team, result, error);
    if (result == 0 && (file->file = open_returning_errors(name, properties)) < 0)
        result = sp_h5_fail(error, "cannot open the file with MPI-IO");
    sp_h5_release(properties);
    return result;
}

#endif

static int open_file(struct sp_team_file *file, struct sp_team *team, const char *path,
                     struct sp_error *error)
{
#ifdef HAVE_MPI
    if (team->size > 1)
        return open_together(file, team, path, error);
#else
    (void)team;
#endif
    file->file = sp_h5_open(path, H5F_ACC_RDWR);
    return file->file < 0 ? sp_h5_fail(error, "cannot open the file") : 0;
}

static void release(struct sp_team_file *file)
{
    sp_h5_release(file->transfer);
    if (file->folder >= 0)
        close(file->folder);
}

int sp_team_file_open(struct sp_team_file *file, struct sp_team *team, const char *path,
                      struct sp_error *error)
{
    *file = (struct sp_team_file){-1, H5Pcreate(H5P_DATASET_XFER), -1};
    if (sp_team_agree(team, open_file(file, team, path, error), error) == 0)
        return 0;
    release(file);
    return -1;
}

int sp_team_file_close(struct sp_team_file *file, struct sp_team *team, int result,
                       struct sp_error *error)
{
    if (H5Fclose(file->file) < 0 && result == 0)
        result = sp_h5_fail(error, "cannot close the file");
    release(file);
    return sp_team_agree(team, result, error);
}
