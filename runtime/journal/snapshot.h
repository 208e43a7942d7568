/* A copy of one process's mapped journal, checked and indexed. Not thread-safe. */
#ifndef SP_JOURNAL_SNAPSHOT_H
#define SP_JOURNAL_SNAPSHOT_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/intern.h"
#include "runtime/journal/alignment.h"
#include "runtime/journal/format.h"
#include "runtime/journal/pool.h"
#include "runtime/journal/rank.h"
#include "runtime/journal/stack_format.h"

/* The journal's part in its rank. Instants are on the node's monotonic clock. */
struct sp_role {
    const char *events_file;        /* NULL to leave events out */
    struct sp_alignment *alignment; /* the rank's; replaced if is_rank and it has comparisons */
    bool is_rank;          /* its root region is the rank's; otherwise that only places the paths */
    bool is_rank_process;  /* it, or a program that the same process ran before */
    int64_t root_start_ns; /* if is_rank */
    int64_t replaced_ns;   /* when the process ran its next program, or 0 */
};

struct sp_snapshot_lane {
    struct sp_lane_block *block; /* a copy; NULL if the lane's block is lost */
    const char **nodes;          /* each a struct sp_node, perhaps unaligned; all valid */
    uint32_t node_count;
    uint64_t *window; /* words that fit block->position, or NULL */
    size_t window_words;
    uint64_t *message_window;        /* words that fit block->message_position, or NULL */
    const struct sp_tally **tallies; /* those in use */
    size_t tally_count;
    const struct sp_annotation_entry **annotations; /* those in use */
    size_t annotation_count;
    bool has_sites;
    size_t rank_lane; /* its index in the rank, once it has been added */
};

/* A chunk of a module's log in the events file. */
struct sp_log_chunk {
    struct sp_chunk head;
    uint64_t offset;
};

/* What is marked as kept belongs to the pool `kept`; the rest goes with the snapshot. */
struct sp_snapshot {
    struct sp_journal_header header;
    uint64_t offset; /* of a journal in a pack, which is not changing */
    bool is_changing;
    bool is_damaged;
    struct sp_snapshot_lane *lanes;
    size_t lane_count;
    const struct sp_activity_block **activities;
    size_t activity_count;
    const struct sp_block **table_blocks;
    const struct sp_block **other_blocks; /* of types that format.h lacks */
    struct sp_log_chunk *log_chunks;
    size_t table_block_count, other_block_count, log_chunk_count;
    struct sp_property *properties; /* kept; the last of a key counts */
    size_t property_count;
    const char **notes; /* kept */
    size_t note_count;
    const char **texts; /* their strings are kept */
    size_t text_count;
    struct sp_timed_line *lines; /* their strings are kept */
    size_t line_count;
    struct sp_counter_set *counters;            /* kept; or NULL */
    struct sp_communicator_info *communicators; /* their strings are kept */
    size_t communicator_count;
    struct sp_code *codes; /* kept */
    struct sp_stack_frame_entry *stack_frames;
    struct sp_site_entry *sites;
    size_t code_count, stack_frame_count, site_count;
    size_t first_site, first_frame; /* in the rank */

    struct sp_intern region_ids;
    struct sp_region_info *regions; /* kept; by number in region_ids */
    size_t region_count;
    char *bytes;
    size_t size;
    struct sp_pool scratch;
};

void sp_snapshot_clear(struct sp_snapshot *snapshot);

/* Returns NULL if the journal lacks the region. */
const struct sp_region_info *sp_snapshot_region(const struct sp_snapshot *snapshot, int32_t id);

/* Copies the strings that follow one another in a block, from `first` on. Those that it lacks
 * become "". Returns how many it has. */
int sp_copy_texts(const char **texts, int count, const struct sp_block *block, const char *first,
                  struct sp_pool *kept);

/* Gives 0 for what only a damaged journal holds, so that the sums of readers cannot overflow. */
static inline int64_t sp_sane_amount(uint64_t amount)
{
    return amount < UINT64_C(1) << 56 ? (int64_t)amount : 0;
}

#endif
