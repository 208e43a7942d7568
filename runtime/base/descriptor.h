/* A file descriptor that we keep inside an application, which may close it and use its number for
 * something else. Not thread-safe; uses no heap. */
#ifndef SP_BASE_DESCRIPTOR_H
#define SP_BASE_DESCRIPTOR_H

#include <stdint.h>

/* All zeros is none. */
struct sp_descriptor {
    int fd;
    uint64_t device, inode;
};

/* Notes which file `fd` is, which must not be 0. It stays the application's: do not close it. */
struct sp_descriptor sp_descriptor_identify(int fd);

/* Keeps a duplicate of `fd`, closed on exec, above the numbers that programs and shells choose. */
int sp_descriptor_keep(struct sp_descriptor *kept, int fd);

/* Returns the descriptor's number, or -1 if that no longer is the file that was kept. */
int sp_descriptor_get(const struct sp_descriptor *kept);

void sp_descriptor_close(struct sp_descriptor *kept);

/* The first occupies those of the descriptors 0 to 2 that are free, so that a library opens nothing
 * there. The second takes its result, and frees them again. Thread-safe. */
unsigned sp_descriptors_hold_standard(void);
void sp_descriptors_release_standard(unsigned held);

/* Closes every descriptor above `last_kept`. For a program of ours that the application started: a
 * pipe or socket of the application's must close when the application closes it. */
void sp_descriptors_close_inherited(int last_kept);

#endif
