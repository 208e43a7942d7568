/* A file of /proc that is read again and again from signal handlers. It is opened once and kept at
 * a high number, since open() takes the lowest, which another thread may be about to use for its
 * standard streams. Signal-safe, and no point of cancellation; the caller serialises the calls. */
#ifndef SP_STACKS_PROC_FILE_H
#define SP_STACKS_PROC_FILE_H

#include <sys/types.h>

#include "runtime/base/descriptor.h"

/* All zeros is not open yet. */
struct sp_proc_file {
    struct sp_descriptor kept;
    pid_t pid; /* a forked child must not read its parent's */
};

/* Returns a descriptor at the start of the file, or -1. Give it to sp_proc_file_put() after use. */
int sp_proc_file_get(struct sp_proc_file *file, const char *path);
void sp_proc_file_put(const struct sp_proc_file *file, int fd);

void sp_proc_file_close(struct sp_proc_file *file);

#endif
