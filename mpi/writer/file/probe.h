/* Has another process try to read a file first, since HDF5 can crash or loop forever on a damaged
 * one. Not thread-safe. */
#ifndef SP_WRITER_PROBE_H
#define SP_WRITER_PROBE_H

#include <stdbool.h>

/* The first argument that makes scope-merge that process; the second is the file. */
#define SP_PROBE_FLAG "--try-to-read"

/* Set it inside an application, where fork() would run others' handlers and copy its page tables.
 */
extern bool sp_probe_must_exec;

/* Whether the other process comes back from `read`. */
bool sp_probe_survives(void (*read)(const char *path), const char *path);

/* Is that process. It prints one line if it comes back. */
void sp_probe_serve(void (*read)(const char *path), const char *path);

#endif
