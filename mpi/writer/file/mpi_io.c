#include "mpi/writer/file/mpi_io.h"

#ifdef HAVE_MPI

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/hints.h"
#include "runtime/base/room.h"

/* Open MPI 4's own MPI-IO knows two of the standard's hints by other names. */
static void set_hint(MPI_Info info, const struct sp_hint *hint)
{
    MPI_Info_set(info, hint->key, hint->value);
    if (strcmp(hint->key, "striping_factor") == 0)
        MPI_Info_set(info, "stripe_width", hint->value);
    if (strcmp(hint->key, "striping_unit") == 0)
        MPI_Info_set(info, "stripe_size", hint->value);
}

/* A hint that is too long would be a fatal error of the application's. */
static void set_hints(MPI_Info info, const char *hints, bool warns)
{
    /* The default buffer costs an aggregating rank tens of MiB, and is no faster. */
    MPI_Info_set(info, "cb_buffer_size", "4194304");
    struct sp_hint hint;
    while (sp_hint_next(&hints, &hint)) {
        if (strlen(hint.key) < MPI_MAX_INFO_KEY && strlen(hint.value) < MPI_MAX_INFO_VAL)
            set_hint(info, &hint);
        else if (warns)
            sp_warn("the MPI-IO hint %s is too long for this MPI, and is left out", hint.key);
    }
}

/* MPI-IO takes what precedes a colon for the name of a file system, and Open MPI copies the path
 * into a buffer of 256 bytes. Such a path is reached through a descriptor of its folder. */
static int choose_name(struct sp_mpi_io *io, const char *path)
{
    enum { MAX_LENGTH = 200 };
    if (!strchr(path, ':') && strlen(path) <= MAX_LENGTH)
        return sp_path(io->name, "%s", path);
    sp_path_parent(io->name, path);
    io->folder = open(io->name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (io->folder < 0)
        return -1;
    return sp_path(io->name, "/proc/self/fd/%d/%s", io->folder, basename(path));
}

int sp_mpi_io_begin(struct sp_mpi_io *io, const char *path, const char *hints, bool warns)
{
    *io = (struct sp_mpi_io){
        .hints = MPI_INFO_NULL, .folder = -1, .application_handler = MPI_ERRHANDLER_NULL};
    /* A new file inherits the handler of MPI_FILE_NULL, which the application may have made fatal.
     */
    if (MPI_File_get_errhandler(MPI_FILE_NULL, &io->application_handler) == MPI_SUCCESS)
        MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    if (MPI_Info_create(&io->hints) == MPI_SUCCESS)
        set_hints(io->hints, hints, warns);
    /* Neither MPI-IO nor HDF5 survives a failed allocation, and the tables have taken their share.
     */
    enum { WORKING_MEMORY = 64 << 20 };
    return sp_room_in_memory(WORKING_MEMORY) ? choose_name(io, path) : -1;
}

void sp_mpi_io_end(struct sp_mpi_io *io)
{
    if (io->application_handler != MPI_ERRHANDLER_NULL) {
        MPI_File_set_errhandler(MPI_FILE_NULL, io->application_handler);
        MPI_Errhandler_free(&io->application_handler);
    }
    if (io->hints != MPI_INFO_NULL)
        MPI_Info_free(&io->hints);
    if (io->folder >= 0)
        close(io->folder);
}

/* With MPI_MODE_EXCL, Open MPI would stumble over the file that it has just had Lustre stripe. */
void sp_mpi_io_create(const char *path, const char *hints)
{
    struct sp_mpi_io io;
    MPI_Comm alone;
    MPI_File file;
    /* MPI-IO duplicates the communicator, and MPI_COMM_SELF has the application's attributes. */
    if (sp_mpi_io_begin(&io, path, hints, true) == 0 &&
        MPI_Comm_split(MPI_COMM_SELF, 0, 0, &alone) == MPI_SUCCESS) {
        if (MPI_File_open(alone, io.name, MPI_MODE_CREATE | MPI_MODE_RDWR, io.hints, &file) ==
            MPI_SUCCESS)
            MPI_File_close(&file);
        MPI_Comm_free(&alone);
    }
    sp_mpi_io_end(&io);
}

#else

void sp_mpi_io_create(const char *path, const char *hints)
{
    (void)path, (void)hints;
}

#endif
