/* The sums behind the summary, each over all ranks. Times are nanoseconds. Not thread-safe. */
#ifndef SP_WRITER_TOTALS_H
#define SP_WRITER_TOTALS_H

#include "mpi/writer/collect/share.h"

/* What a total is of, and so what its id is. A kind from 0 up is the catalog's number of a counter
 * set, and its id a call path. */
enum {
    SP_TOTAL_OF_PATH = -1,   /* a call path */
    SP_TOTAL_OF_REGION = -2, /* the hash of a region's name */
    SP_TOTAL_OF_LINE = -3,   /* a frame, or -1 for samples without a stack */
    SP_TOTAL_OF_RUN = -4,    /* always 0 */
    SP_TOTAL_OF_DEVICE = -5, /* the hash of a region's name; its time is that on devices */
};

struct sp_total_key {
    int64_t kind, id;
};

/* A time as it is spread over the ranks that have one, and further sums that depend on the kind. */
struct sp_total {
    int64_t total_ns, max_ns;
    int32_t ranks, slowest; /* of equally slow ranks, the lowest */
    int32_t path;           /* for a region: any call path that ends in it */
    int32_t last_rank;      /* the one that sp_total_add_time() saw last, with its time so far */
    int64_t last_rank_ns;
    double sums[];
};

/* All zeros is empty. */
struct sp_totals {
    struct sp_intern keys;
    struct sp_buffer offsets; /* for each key, the size_t offset of its total in `records` */
    struct sp_buffer records;
    bool failed; /* memory ran out, so the totals are incomplete */
};

/* Returns the total, zeroed if it is new, or NULL without memory. The next call may move it. */
struct sp_total *sp_totals_get(struct sp_totals *totals, int64_t kind, int64_t id, size_t sums);

/* Adds to a rank's time. Ranks must come in ascending order. */
void sp_total_add_time(struct sp_total *total, int rank, int64_t ns);

/* Collective. Member 0 gets the team's totals, or `failed`. */
void sp_totals_reduce(struct sp_totals *totals, struct sp_team *team);

/* Returns NULL if there is no such total. */
const struct sp_total *sp_totals_find(const struct sp_totals *totals, int64_t kind, int64_t id);

/* Returns the total with a number below `keys.count`, and gives its key. */
const struct sp_total *sp_totals_at(const struct sp_totals *totals, uint32_t number,
                                    struct sp_total_key *key);

void sp_totals_clear(struct sp_totals *totals);

#endif
