/* What the file system at a path is like. Thread-safe; uses no heap. */
#ifndef SP_BASE_SPACE_H
#define SP_BASE_SPACE_H

#include <stdbool.h>
#include <stdint.h>

/* The bytes that this user may still write into a folder, by its disk and by the quotas that the
 * kernel keeps. UINT64_MAX if that is not known. */
uint64_t sp_free_space(const char *folder);

/* Whether a store to a reserved page of a mapped file there neither waits nor fails. Any other file
 * system may wait for a server, and may cache mappings apart from reads, as GPFS does. Or it needs
 * new space for each change, as Btrfs and ZFS do, and answers with SIGBUS when it is full. */
bool sp_is_safe_to_map(const char *path);

#endif
