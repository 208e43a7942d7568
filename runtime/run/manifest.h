/* A run's manifest: what a merge must know even if no rank has left a journal. It is a sequence
 * of NUL-terminated "name=value" entries; a reader skips the names that it does not know.
 * Thread-safe. */
#ifndef SP_RUN_MANIFEST_H
#define SP_RUN_MANIFEST_H

#include "runtime/run/layout.h"

/* Writes it into folder->shared, unless another rank has. */
int sp_manifest_write(const struct sp_run_folder *folder);

/* Reads the one in the folder `run`, setting all but `id`, `shared` and `local`. */
int sp_manifest_read(struct sp_run_folder *folder, const char *run);

bool sp_manifest_exists(const struct sp_run_folder *folder);
void sp_manifest_remove(const struct sp_run_folder *folder);

#endif
