/* The rows of /frames as names in a catalog. Not thread-safe. */
#ifndef SP_WRITER_FRAMES_H
#define SP_WRITER_FRAMES_H

#include "mpi/writer/collect/catalog.h"

struct sp_frame_row {
    const char *function, *file, *module, *kind, *text;
    int32_t line, own;
};

/* Returns its number. `own` and `text` are not part of the name. `is_stale` says that the source
 * file is no longer the one that ran, so the frame gets no text. */
int32_t sp_frame_add(struct sp_catalog *catalog, const struct sp_frame_row *frame, bool is_stale);

/* With an empty `text`. The strings are the catalog's. */
struct sp_frame_row sp_frame_named(const struct sp_catalog *catalog, int32_t number);

/* A stack is charged to its innermost frame of the highest claim, which is 0 to 4. */
int sp_frame_claim(const struct sp_frame_row *frame);

bool sp_frame_is_stale(const struct sp_catalog *catalog, int32_t number);

#endif
