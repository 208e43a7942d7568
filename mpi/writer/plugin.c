/* The writer inside an MPI application. */
#include <dlfcn.h>
#include <string.h>

#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/probe.h"
#include "mpi/writer/write.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/interpose.h"
#include "runtime/plugins/writer.h"

/* The dynamic linker looks in the application first. A lookup through our own handle looks only in
 * what we were linked to, so the two differ if the application's HDF5, serial or parallel, has
 * captured a symbol. */
static int check_symbols(void *self, struct sp_error *error)
{
    const struct {
        const char *name;
        const void *address;
    } symbols[] = {
        {"H5open", (const void *)H5open},
        {"H5Fopen", (const void *)H5Fopen},
        {"H5Dwrite", (const void *)H5Dwrite},
        {"H5Pset_fapl_mpio", (const void *)H5Pset_fapl_mpio},
    };
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        Dl_info other;
        if (dlsym(self, symbols[i].name) != symbols[i].address)
            return sp_fail(error, "the application has its own HDF5, in %s",
                           dladdr(symbols[i].address, &other) ? other.dli_fname : "its program");
    }
    return 0;
}

/* Another release under our library's name would abort the process in its own version check. */
static int check_version(void *context)
{
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    H5get_libversion(&major, &minor, &release);
    if (major == H5_VERS_MAJOR && minor == H5_VERS_MINOR && release == H5_VERS_RELEASE)
        return 0;
    return sp_fail(context, "the application has HDF5 %u.%u.%u, and the writer needs %d.%d.%d",
                   major, minor, release, H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

static bool has_started_hdf5; /* without its attribute, so that it is for us to close it */
static bool is_starting_hdf5;

static int set_attribute_unless_starting(MPI_Comm communicator, int key, void *value)
{
    has_started_hdf5 |= is_starting_hdf5;
    return is_starting_hdf5 ? MPI_SUCCESS : MPI_Comm_set_attr(communicator, key, value);
}

static bool is_hdf5(const char *path)
{
    Dl_info hdf5;
    return dladdr((const void *)H5open, &hdf5) && strcmp(path, hdf5.dli_fname) == 0;
}

/* As it starts, HDF5 sets an attribute whose callback closes it. MPICH would link that into a list
 * of which it has freed a part. */
static void start_hdf5_without_attribute(void)
{
    struct sp_wrapper wrappers[] = {
        SP_WRAPPER(MPI_Comm_set_attr, set_attribute_unless_starting, SP_REDIRECT_CALLS), {0}};
    sp_interpose(&(struct sp_interposer){.wrappers = wrappers, .takes_object = is_hdf5});
    is_starting_hdf5 = true;
    H5open();
    is_starting_hdf5 = false;
}

static void stop(void)
{
    if (has_started_hdf5)
        H5close();
    has_started_hdf5 = false;
}

static int start(bool leaves_no_trace, struct sp_error *error)
{
    Dl_info plugin;
    void *self = dladdr((const void *)start, &plugin)
                     ? dlopen(plugin.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                     : NULL;
    if (!self)
        return sp_fail(error, "the writer cannot tell which HDF5 it would use");
    sp_probe_must_exec = true;
    int result = check_symbols(self, error);
    dlclose(self);
    if (result == 0 && leaves_no_trace)
        start_hdf5_without_attribute();
    return result < 0 ? -1 : check_version(error);
}

static int write_collectively(const struct sp_run_folder *folder, const void *communicator,
                              bool quiet, char file[PATH_MAX], bool *complete,
                              struct sp_error *error)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    MPI_Get_library_version(version, &(int){0});
    version[strcspn(version, ",\n")] = '\0';

    struct sp_team team = sp_team_of(*(const MPI_Comm *)communicator);
    struct sp_write_request request = {.folder = folder, .mpi_version = version, .quiet = quiet};
    struct sp_write_outcome outcome;
    struct sp_buffer summary = {0};
    int result = sp_write_profile(&team, &request, &outcome, &summary, error);
    sp_path(file, "%s", result == 0 ? outcome.file : "");
    *complete = result == 0 && sp_write_is_complete(&outcome);
    if (summary.size > 0)
        sp_print(summary.data, summary.size);
    sp_buffer_clear(&summary);
    return result;
}

SP_PLUGIN(struct sp_writer_plugin) = {.start = start, .stop = stop, .write = write_collectively};
