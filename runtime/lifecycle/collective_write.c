#include "runtime/lifecycle/collective_write.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/cgroup.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/room.h"
#include "runtime/lifecycle/time_axis.h"
#include "runtime/plugins/writer.h"
#include "runtime/run/departure.h"

enum { MIB = 1 << 20 };

static atomic_bool is_out_of_reach;

const struct sp_mpi_plugin *sp_mpi(void)
{
    static const struct sp_mpi_plugin *_Atomic plugin;
#ifdef HAVE_MPI
    struct sp_error ignored;
    /* The handle is not closed, since the plugin needs the library from now on. */
    void *library = plugin ? NULL : dlopen(SP_MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    /* A second MPI that comes before it would get the plugin's calls. */
    void *first = library ? dlsym(RTLD_DEFAULT, "PMPI_Initialized") : NULL;
    if (library && (!first || first == dlsym(library, "PMPI_Initialized"))) {
        plugin = sp_plugin_load("mpi", &ignored);
        is_out_of_reach = !plugin;
    }
    dlerror();
#endif
    return plugin;
}

bool sp_mpi_is_out_of_reach(void)
{
    return !sp_mpi() && is_out_of_reach;
}

void sp_participant_compare_clocks(struct sp_participant *participant,
                                   struct sp_recording *recording, enum sp_comparison_slot slot,
                                   const void *communicator)
{
    if (sp_time_axis_measure(sp_mpi(), recording, slot, communicator) && !recording->sealed &&
        !sp_store_is_on_disk(&recording->store))
        sp_participant_save(participant, recording, false);
}

bool sp_participant_can_use_mpi(const struct sp_participant *participant)
{
    const struct sp_mpi_plugin *mpi = sp_mpi();
    int rank;
    int size;
    return mpi && mpi->state(&rank, &size) == SP_MPI_RUNNING && rank == participant->job.rank &&
           size == participant->job.size && mpi->allows_this_thread();
}

static bool is_unused_or_has_room(const char *folder, uint64_t size)
{
    return !folder || access(folder, W_OK) < 0 || sp_room_in_folder(folder, size);
}

/* MPI maps files for messages within the node, and for an open file's shared pointer. They get
 * their pages at first use, and one that finds no room is a SIGBUS. Only Open MPI 4's mpirun tells
 * where its session folder is. */
static bool has_scratch_space(const struct sp_job *job)
{
    uint64_t size = (uint64_t)(2 + job->local_size) * MIB;
    const char *session = getenv("OMPI_MCA_orte_jobfam_session_dir");
    if (!is_unused_or_has_room("/dev/shm", size))
        return false;
    if (session)
        return sp_room_in_folder(session, size);
    return is_unused_or_has_room(getenv("PMIX_SERVER_TMPDIR"), size) &&
           is_unused_or_has_room(getenv("TMPDIR"), size) && is_unused_or_has_room("/tmp", size);
}

bool sp_participant_has_room_for_mpi(const struct sp_participant *participant)
{
    /* A rank on another node may cost a socket. Few are spoken to directly in a large job. */
    enum { FILES = 16, MOST_SOCKETS = 128 };
    const struct sp_job *job = &participant->job;
    int sockets = job->size - job->local_size;
    return sp_room_for_descriptors(FILES + (sockets < MOST_SOCKETS ? sockets : MOST_SOCKETS)) &&
           sp_room_in_memory(16 * (uint64_t)MIB) && (job->size == 1 || has_scratch_space(job));
}

static bool has_stacks(const struct sp_participant *participant)
{
    return participant->channel.is_sampled;
}

/* The address space is several times what HDF5 1.10 and Open MPI 4 take. Events are streamed, and
 * take none. The node's ranks share one cgroup, and all write at once. */
static bool has_memory_to_write(const struct sp_participant *participant)
{
    enum { HDF5_AND_MPI_IO = 128 * MIB, PER_JOURNAL_BYTE = 16 };
    char folder[PATH_MAX];
    sp_rank_path(folder, participant->folder.local, participant->job.rank, "");
    uint64_t tables = PER_JOURNAL_BYTE * sp_folder_bytes(folder, SP_JOURNAL_SUFFIX);
    uint64_t symbols = has_stacks(participant) ? 512 * MIB : 0;
    uint64_t index =
        participant->job.rank == 0 ? SP_WRITER_BYTES_PER_RANK * (uint64_t)participant->job.size : 0;
    uint64_t resident = SP_WRITER_BYTES + tables + symbols / 4;
    return sp_room_in_memory(HDF5_AND_MPI_IO + tables + symbols + index) &&
           sp_cgroup_free_memory() >= resident * (uint64_t)participant->job.local_size + index;
}

static void unload(const struct sp_writer_plugin *writer)
{
    Dl_info plugin;
    void *handle =
        dladdr(writer, &plugin) ? dlopen(plugin.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (handle && dlclose(handle) == 0)
        dlclose(handle);
}

static enum sp_collective_result run_writer(const struct sp_writer_plugin *writer,
                                            const struct sp_collective_write *write,
                                            char file[PATH_MAX])
{
    struct sp_error error;
    bool complete = false;
    if (writer->write(&write->participant->folder, write->communicator, write->quiet, file,
                      &complete, &error) == 0)
        return complete ? SP_COLLECTIVE_WRITTEN : SP_COLLECTIVE_PARTIAL;
    if (write->participant->job.rank == 0)
        sp_warn("the collective write failed: %s", error.text);
    return SP_COLLECTIVE_FAILED;
}

enum sp_collective_result sp_write_collectively(const struct sp_collective_write *write,
                                                char file[PATH_MAX])
{
    struct sp_participant *participant = write->participant;
    const struct sp_mpi_plugin *mpi = sp_mpi();
    if (!mpi->all(write->communicator, sp_participant_has_room_for_mpi(participant)))
        return SP_COLLECTIVE_FAILED;
    sp_participant_compare_clocks(participant, write->recording, SP_LAST_COMPARISON,
                                  write->communicator);

    /* The application gets back the address space of HDF5 and all that it links. The plugin for
     * symbols would stay, with pointers into the writer. */
    bool unloads = sp_memory_is_limited() && !has_stacks(participant);
    struct sp_error error;
    bool is_able = write->is_saved && has_memory_to_write(participant);
    const struct sp_writer_plugin *writer = is_able ? sp_plugin_load("writer", &error) : NULL;
    bool has_started = writer && writer->start(unloads || write->is_in_finalize, &error) == 0;
    enum sp_collective_result result = mpi->all(write->communicator, has_started) && has_started
                                           ? run_writer(writer, write, file)
                                           : SP_COLLECTIVE_FAILED;
    if (writer)
        writer->stop();
    if (writer && unloads)
        unload(writer);
    return result;
}
