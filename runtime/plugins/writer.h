/* The plugin "writer": turns the journals of an MPI job into one HDF5 file, collectively.
 * scope-merge is built from the same code. Not thread-safe. */
#ifndef SP_PLUGINS_WRITER_H
#define SP_PLUGINS_WRITER_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"
#include "runtime/run/folder.h"

struct sp_writer_plugin {
    /* Fails if the writer's HDF5 calls would land in another HDF5 that the application brought.
     * Not collective. */
    int (*check)(struct sp_error *error);

    /* Collective over *communicator, an MPI_Comm of our own whose ranks are the run's. Each rank
     * contributes its own journals. All ranks return the same result, with the path of the
     * finished file in `file`; rank 0 prints the summary unless `quiet`, and alone has the error's
     * text. `complete` is false if the journals hold more than the file, and so must be kept: the
     * timeline did not fit, or a journal could not be read. Removes no journal, and leaves nothing
     * behind on failure. */
    int (*write)(const struct sp_run_folder *folder, const void *communicator, bool quiet,
                 char file[PATH_MAX], bool *complete, struct sp_error *error);
};

#endif
