/* The lines of source files, as UTF-8 if the file says how it is encoded. Not thread-safe. */
#ifndef SP_WRITER_SOURCE_TEXT_H
#define SP_WRITER_SOURCE_TEXT_H

#include "mpi/writer/buffer.h"
#include "runtime/base/intern.h"

/* The source files that have been read. All zeros is none. */
struct sp_source_files {
    struct sp_intern paths;
    struct sp_buffer contents; /* a struct sp_buffer for each */
    char line[256];
};

/* The line without its end, or "". It lasts until the next call. */
const char *sp_source_text(struct sp_source_files *files, const char *path, int line);

void sp_source_files_clear(struct sp_source_files *files);

#endif
