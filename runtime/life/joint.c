#include "runtime/life/joint.h"

#include <dlfcn.h>

#include "runtime/base/install.h"
#include "runtime/life/time_axis.h"
#include "runtime/plugins/writer.h"

const struct sp_mpi_plugin *sp_mpi(void)
{
    static const struct sp_mpi_plugin *_Atomic plugin;
#ifdef HAVE_MPI
    struct sp_error ignored;
    /* The handle is not closed, since the plugin needs the library from now on. */
    void *library = plugin ? NULL : dlopen(SP_MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    /* A second MPI that comes before it would get the plugin's calls. */
    void *first = library ? dlsym(RTLD_DEFAULT, "PMPI_Initialized") : NULL;
    if (library && (!first || first == dlsym(library, "PMPI_Initialized")))
        plugin = sp_plugin_load("mpi", &ignored);
    dlerror();
#endif
    return plugin;
}

void sp_member_compare_clocks(struct sp_member *member, struct sp_recording *recording,
                              enum sp_comparison_slot slot, const void *communicator)
{
    if (sp_time_axis_measure(sp_mpi(), recording, slot, communicator) && !recording->sealed &&
        !sp_store_is_on_disk(&recording->store))
        sp_member_save(member, recording, false);
}

bool sp_member_can_use_mpi(const struct sp_member *member)
{
    const struct sp_mpi_plugin *mpi = sp_mpi();
    int rank;
    int size;
    return mpi && mpi->state(&rank, &size) == SP_MPI_RUNNING && rank == member->job.rank &&
           size == member->job.size && mpi->allows_this_thread();
}

enum sp_joint_result sp_write_jointly(const struct sp_run_folder *folder, int rank,
                                      const void *communicator, bool ready, bool quiet,
                                      char file[PATH_MAX])
{
    struct sp_error error;
    const struct sp_writer_plugin *writer = ready ? sp_plugin_load("writer", &error) : NULL;
    bool can_write = writer && writer->check(&error) == 0;
    if (!sp_mpi()->all(communicator, can_write) || !can_write)
        return SP_JOINT_FAILED;
    bool complete = false;
    if (writer->write(folder, communicator, quiet, file, &complete, &error) == 0)
        return complete ? SP_JOINT_WRITTEN : SP_JOINT_PARTIAL;
    if (rank == 0)
        sp_warn("the collective write failed: %s", error.text);
    return SP_JOINT_FAILED;
}
