/* The rows of /frames as names in a catalog. Not thread-safe. */
#ifndef SP_WRITER_FRAMES_H
#define SP_WRITER_FRAMES_H

#include "mpi/writer/collect/catalog.h"

struct sp_frame_row {
    const char *function, *file, *module, *kind, *text;
    int32_t line, own;
};

/* Returns its number. `own` and `text` are not part of the name. */
int32_t sp_frame_add(struct sp_catalog *catalog, const struct sp_frame_row *frame);

/* With an empty `text`. The strings are the catalog's. */
struct sp_frame_row sp_frame_named(const struct sp_catalog *catalog, int32_t number);

/* A stack is charged to its innermost frame of the highest claim, which is 0 to 4. */
int sp_frame_claim(const struct sp_frame_row *frame);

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
