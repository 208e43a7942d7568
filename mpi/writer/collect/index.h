/* The tables that hold strings or describe the whole run, assembled on member 0. */
#ifndef SP_WRITER_INDEX_H
#define SP_WRITER_INDEX_H

#include "mpi/writer/collect/share.h"

/* All zeros is an empty index. Every string in it is valid UTF-8, and its own. */
struct sp_index {
    const struct sp_file_tables *layouts;   /* the share's */
    struct sp_buffer tables[SP_MAX_TABLES]; /* rows; the shared tables stay empty */
    struct sp_intern texts;
    uint64_t text_count, text_bytes; /* over all rows, repeats included */
    int64_t origin_ns, wall_time_ns;
    int node_count;
    bool is_aligned; /* the clock of every rank that has times was measured */
    bool failed;
};

/* Collective; the index stays empty on other members. `lost_timeline` is NULL, or a note for each
 * rank that has events in its journals. Clear the index in any case. */
int sp_index_gather(struct sp_index *index, struct sp_team *team, const struct sp_share *share,
                    const char *lost_timeline, struct sp_error *error);

size_t sp_index_count(const struct sp_index *index, int table);
const void *sp_index_rows(const struct sp_index *index, int table);

/* Of the first rank that has any; "" if absent. */
const char *sp_index_property(const struct sp_index *index, const char *key);

/* Whether a rank died or still runs, so that its times end with its last event. */
bool sp_index_has_unfinished(const struct sp_index *index);

/* What recording one call costs, averaged over the ranks that measured it; else NaN. */
double sp_index_event_cost_ns(const struct sp_index *index);

void sp_index_clear(struct sp_index *index);

#endif
