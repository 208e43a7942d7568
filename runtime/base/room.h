/* Asks whether a resource is at hand, before work that would not survive its lack. Nothing is
 * reserved. Thread-safe; uses no heap. */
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

#endif
