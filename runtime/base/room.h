/* Asks whether memory, descriptors or disk space are at hand, before work that would not survive
 * their lack. Nothing is reserved. Thread-safe; uses no heap. */
#ifndef SP_BASE_ROOM_H
#define SP_BASE_ROOM_H

#include <stdbool.h>
#include <stdint.h>

/* Whether this many more bytes can be mapped, under ulimit -v, ulimit -d and strict overcommit. */
bool sp_room_in_memory(uint64_t size);

/* Whether ulimit -v or ulimit -d is set. */
bool sp_memory_is_limited(void);

bool sp_room_for_descriptors(int count);

/* Whether this user can create and write a file in the folder, whose disk has `size` bytes free. */
bool sp_room_in_folder(const char *folder, uint64_t size);

/* The bytes that this user may still write into a folder, by its disk and by the quotas that the
 * kernel keeps. UINT64_MAX if that is not known. */
uint64_t sp_free_space(const char *folder);

/* Whether a store to a reserved page of a mapped file at `path` neither waits nor fails. Any other
 * file system may wait for a server, and may cache mappings apart from reads, as GPFS does. Or it
 * needs new space for each change, as Btrfs and ZFS do, and answers with SIGBUS when it is full. */
bool sp_is_safe_to_map(const char *path);

#endif
