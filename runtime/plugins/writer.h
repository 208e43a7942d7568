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
     * With `leaves_no_trace`, HDF5 sets no attribute on MPI_COMM_SELF, which is unsafe while
     * MPI_Finalize() deletes them, and after stop() the plugin can be unloaded. stop() is due in
     * any case. Neither is collective. */
    int (*start)(bool leaves_no_trace, struct sp_error *error);
    void (*stop)(void);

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
