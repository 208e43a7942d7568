/* When files last changed. Each is looked at once. Not thread-safe. */
#ifndef SP_WRITER_FILE_AGES_H
#define SP_WRITER_FILE_AGES_H

#include <stdbool.h>
#include <stdint.h>

#include "mpi/writer/buffer.h"
#include "runtime/base/intern.h"

/* Instants on the wall clock. All zeros if nothing is known, as of a relative path. */
struct sp_file_age {
    int64_t written_ns;
    int64_t changed_ns; /* also by a rename, or a new link or folder on its path */
    bool is_missing;
};

/* All zeros is none. */
struct sp_file_ages {
    struct sp_intern paths;
    struct sp_buffer ages;
};

struct sp_file_age sp_file_age(struct sp_file_ages *files, const char *path);

void sp_file_ages_clear(struct sp_file_ages *files);

#endif
