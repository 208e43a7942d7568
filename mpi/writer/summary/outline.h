/* Chooses the call paths that the summary has room for, and their order. */
#ifndef SP_WRITER_OUTLINE_H
#define SP_WRITER_OUTLINE_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/summary/totals.h"

/* The longest paths are shown, at most this many and this deep. The file has all. */
enum { SP_OUTLINE_ROWS = 40, SP_OUTLINE_DEPTH = 12 };

struct sp_outline {
    /* Depth first, the longest-running sibling first. */
    struct sp_outline_row {
        int32_t path;
        int depth;
        const char *name;
    } rows[SP_OUTLINE_ROWS];
    int count;
    int64_t left_out; /* paths with calls */
};

/* Fails only when memory runs out. */
int sp_outline_choose(struct sp_outline *outline, const struct sp_index *index,
                      const struct sp_totals *totals);

#endif
