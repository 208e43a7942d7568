/* One rank of a share, with the numbers and places that its data have in the file. */
#ifndef SP_WRITER_NUMBERED_RANK_H
#define SP_WRITER_NUMBERED_RANK_H

#include "mpi/writer/collect/catalog.h"
#include "mpi/writer/row_types.h"

enum { SP_CPU_TIME, SP_PEAK_RSS, SP_RESOURCES };

struct sp_numbered_lane {
    const struct sp_rank_lane *source;
    int32_t number;
    /* The catalog's numbers, by the lane's own. One allocation, which `paths` owns. */
    int32_t *paths, *counters, *metrics, *annotation_texts;
    int32_t set;                     /* or -1 */
    int32_t resources[SP_RESOURCES]; /* counters of the root path, or -1 */
    struct sp_span events;
    uint64_t message_count; /* in the file */
};

/* One of a rank's sites, as the file numbers it. `lane` is known once the share is laid out. */
struct sp_numbered_site {
    int32_t lane, path, stack; /* the last two may be -1 */
    int32_t charged_frame;     /* see sp_frame_claim(); or -1 */
};

struct sp_numbered_rank {
    struct sp_rank *rank;
    struct sp_numbered_lane *lanes; /* rank->lane_count of them */
    int32_t *communicators;         /* the catalog's numbers, by the rank's own */
    int32_t *source_lines;          /* the catalog's numbers, by the rank's own */
    struct sp_numbered_site *sites; /* rank->site_count of them */
    struct sp_sample_row *samples;
    size_t sample_count;
    /* For each of the rank's stack frames, the one of the catalog's that it would be charged as. */
    int32_t *claiming_frames;
    int64_t origin_ns;                  /* what the file's instants count from */
    struct sp_span rows[SP_MAX_TABLES]; /* `first` is set only for shared tables */
};

#endif
