/* What the file system at a path is like. Thread-safe; uses no heap. */
#ifndef SP_BASE_SPACE_H
#define SP_BASE_SPACE_H

#include <stdbool.h>
#include <stdint.h>

/* The bytes that this user may still write into a folder, by its disk and by the quotas that the
 * kernel keeps. UINT64_MAX if that is not known. */
uint64_t sp_free_space(const char *folder);

/* Whether the path is known to be on this node's disk or in its memory. Any other file system may
 * wait for a server, and may cache mappings apart from reads, as GPFS does. */
bool sp_is_on_node(const char *path);

#endif
