/* The journal's blocks of --memory. Sizes are bytes, and times are on the monotonic clock. */
#ifndef SP_MEMORY_FORMAT_H
#define SP_MEMORY_FORMAT_H

#include "runtime/journal/format.h"

enum { SP_BLOCK_MEMORY = 72, SP_BLOCK_ACCOUNTS };

struct sp_resident_point {
    int64_t time_ns; /* 0 if it is not in use */
    uint64_t resident, live;
};

enum { SP_RESIDENT_POINTS = 512 };

/* The process as a whole; a journal has one. */
struct sp_memory_block {
    struct sp_block block;
    uint64_t live, peak;
    uint64_t peak_serial; /* counts the peaks so far */
    int64_t peak_ns;
    uint64_t longest_interval;
    uint64_t lost; /* allocated, and in no account */
    struct sp_resident_point latest;
    /* The highest of each span of time. Spans are joined in pairs as the run gets longer, and a
     * kill may come in between, so readers skip a point that is not later than the one before. */
    struct sp_resident_point points[SP_RESIDENT_POINTS];
};

/* The peak of a line or region is not the sum of its sites' peaks, so they have accounts too, with
 * only `live` and `peak`. These take in what is called from them. */
enum sp_account_kind {
    SP_ACCOUNT_UNUSED,
    SP_ACCOUNT_OF_SITE,
    SP_ACCOUNT_OF_FRAME,  /* `number` is one of the stacks that end in that frame */
    SP_ACCOUNT_OF_REGION, /* `number` is its id */
};

struct sp_account {
    uint32_t kind;
    int32_t number;
    uint64_t live, peak;
    uint64_t allocated;
    double allocations;
    double variance; /* of `live` */
    /* If this is not the process's, `live` has not changed since its peak, and `at_peak` is old. */
    uint64_t peak_serial, at_peak;
    uint64_t growth_steps; /* how often `peak` rose */
    int64_t first_growth_ns, last_growth_ns;
};

struct sp_accounts_block {
    struct sp_block block;
    struct sp_account accounts[];
};

static_assert(sizeof(struct sp_memory_block) == 12368, "the format is fixed");
static_assert(sizeof(struct sp_account) == 88, "the format is fixed");

#endif
