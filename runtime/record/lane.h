/* One thread's or task's call tree in one recording. Only that thread may use it.
 *
 * The statistics are in the journal. All that the recorder acts on, but for the on/off switch, is
 * in private memory, so a journal that is damaged under a running process cannot lead it astray. */
#ifndef SP_RECORD_LANE_H
#define SP_RECORD_LANE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "runtime/base/compiler.h"
#include "runtime/record/recording.h"
#include "runtime/record/region_hooks.h"
#include "runtime/record/timeline.h"

enum { SP_MAX_DEPTH = 65536, SP_MAX_PATHS = 1 << 20, SP_UNSELECTED = 32 };

enum sp_frame_kind {
    SP_FRAME_CALL,
    SP_FRAME_FLOOR,     /* below all others */
    SP_FRAME_ROOT,      /* the program cannot end it: the root, or what a task runs inside */
    SP_FRAME_OVERFLOW,  /* a call past a limit, which hides the calls inside it */
    SP_FRAME_INHERITED, /* not measured: open in the parent at a fork, or begun in a pause */
    SP_FRAME_RETURNED,  /* a traced call that lasts until the regions inside it have ended; with a
                           holder, what is left of a call that has moved to a side lane */
    SP_FRAME_HOLDING,   /* a call whose end must look for returned ones below it */
};

struct sp_frame {
    uint64_t key; /* holder << 40 | kind << 32 | region: one comparison admits an ordinary end */
    struct sp_node *node;
    uint64_t start;
    uint64_t inner;     /* ticks in the calls made from this one */
    uint32_t id;        /* of the node */
    int32_t annotation; /* with a holder: the lane's, when the call began */
};

/* Leads from a node and a region to the child node. */
struct sp_edge {
    uint64_t key; /* 0 if the slot is empty */
    struct sp_node *node;
    uint32_t id;
};

struct sp_lane {
    struct sp_frame *top;
    struct sp_edge *edges;
    uint64_t edge_mask;
    struct sp_timeline timeline;

    struct sp_recording *recording;
    struct sp_lane_block *block;
    struct sp_frame *frames; /* has room for the deepest node, so entering needs no check */
    size_t frame_capacity;
    char *next_node;
    uint32_t node_count, spare_nodes;
    const char *opt_in_tags;           /* those that its edges and `unselected` allow for */
    int32_t unselected[SP_UNSELECTED]; /* some regions that it ignores, by their id's end */
    struct sp_annotation_entry *next_annotation;
    uint32_t spare_annotations;
    int32_t annotation; /* of the calls that begin now: the text's number plus 1, or 0 */
    uint64_t annotation_key;
    uint64_t hidden_depth; /* calls open inside an overflow, or for which memory ran out */
    pid_t tid;
    bool is_main_thread;
    uint32_t serial;            /* unique in the process, and not 0 */
    struct sp_traffic *traffic; /* NULL until its first message */
    void (*destroy_traffic)(struct sp_traffic *traffic);
    const struct sp_region_hooks *hooks; /* NULL until a module has attached a call */
    void **hooked_calls;                 /* that module's, by depth */
    size_t hooked_capacity;

    unsigned task_flags;           /* SP_LANE_OF_TASKS, SP_LANE_OF_GREENLETS or 0 */
    struct sp_lane *idle_lanes[2]; /* a thread's lanes that tasks and greenlets have given back */
    struct sp_lane *next_idle;
    struct sp_lane *next_side_lane; /* a list, which the thread's lane heads and owns */
    bool has_holders;               /* one of its calls has had one; see overlaps.h */
    uint64_t suspended_at;          /* if its open calls have stopped counting; else 0 */
    uint64_t scratch[];             /* for the timeline */
};

/* The counters at one instant. */
struct sp_reading {
    uint64_t ticks;
    double values[SP_MAX_COUNTERS];
};

/* Fills the reading's values. What the plugin does to read them is the profiler's own work. */
void sp_reading_count(struct sp_reading *reading, const struct sp_counter_plugin *plugin,
                      bool is_main_thread);

/* Reads the counters (if `plugin` is not NULL) and then the clock, so that a call which begins is
 * not charged with the time of the reading. */
void sp_reading_at_entry(struct sp_reading *reading, const struct sp_counter_plugin *plugin,
                         bool is_main_thread);

/* Makes a thread's lane. Like the next two, it takes a reference to the recording, and returns NULL
 * for lack of memory. */
struct sp_lane *sp_lane_create(struct sp_recording *recording, pid_t tid);

/* Makes a small lane for tasks that run on the thread of `host`. */
struct sp_lane *sp_lane_create_for_tasks(const struct sp_lane *host, unsigned task_flags);

/* Gives `host` a side lane, for one call at a time that overlaps the thread's other calls. */
struct sp_lane *sp_lane_add_side_lane(struct sp_lane *host);

/* Puts a lane that has no open call under the regions that are open in `other`, up to `last`. */
void sp_lane_place_under(struct sp_lane *lane, const struct sp_lane *other,
                         const struct sp_frame *last);

/* Frees the lane's private memory, and accepts NULL.
 * The journal is not touched. */
void sp_lane_destroy(struct sp_lane *lane);

/* Opens the root region at the recording's start, on a new lane. */
void sp_lane_open_root(struct sp_lane *lane, const struct sp_reading *reading);

/* Opens the regions that are open in `old`: from the recording's start, or as inherited. */
void sp_lane_carry_over(struct sp_lane *lane, const struct sp_lane *old, bool inherited,
                        const struct sp_reading *reading);

/* Whether the region is selected, and recording is not paused. */
bool sp_lane_would_record(struct sp_lane *lane, int region);

/* Takes the regions that a new opt-in tag has turned off out of the hot path. */
void sp_lane_reselect(struct sp_lane *lane);

/* Steps down to the region's node, making it if need be. Returns false if there is nothing to
 * open: the region is not selected, recording is paused, or it is hidden in an overflow.
 * `region` must be valid. */
bool sp_lane_descend(struct sp_lane *lane, int region);

/* Steps down for a call that began earlier, so also while recording is paused. Unlike
 * sp_lane_descend(), a failure hides no later call. */
bool sp_lane_push_frame(struct sp_lane *lane, int region);

/* Opens the call that sp_lane_descend() stepped down to. */
void sp_lane_open(struct sp_lane *lane, const struct sp_reading *reading);

enum sp_end_match {
    SP_END_IGNORED, /* it belongs to a call that was not opened */
    SP_END_MATCHED,
    SP_END_CROSSED, /* regions inside it are still open */
    SP_END_UNMATCHED,
};

/* Finds the frame that an end belongs to, for a result of MATCHED or CROSSED. */
enum sp_end_match sp_lane_match(struct sp_lane *lane, int region, const struct sp_frame **frame);

/* Ends the top frame, of any kind above the root. */
void sp_lane_close(struct sp_lane *lane, const struct sp_reading *reading);

/* The two halves of sp_lane_close(), for a call that is not inherited: adding up its counters,
 * and ending it. */
void sp_lane_count(struct sp_lane *lane, const struct sp_reading *reading);
void sp_lane_close_uncounted(struct sp_lane *lane, uint64_t now);

/* Whether any frame lies above the root and the inherited ones. */
bool sp_lane_has_open_calls(const struct sp_lane *lane);

/* Keeps the counters at the recording's end, with which readers close the open calls. */
void sp_lane_keep_reading(struct sp_lane *lane, const struct sp_reading *reading);

/* Gives the metadata text of that number to the call of `node` that began at `ticks`, or with a
 * node of -1 to all that begin from then on. It is in annotations.c. */
void sp_lane_annotate(struct sp_lane *lane, uint64_t ticks, int32_t node, int32_t text);

static inline struct sp_frame sp_floor_frame(void)
{
    return (struct sp_frame){.key = (uint64_t)SP_FRAME_FLOOR << 32, .id = UINT32_MAX};
}

static inline enum sp_frame_kind sp_frame_kind(const struct sp_frame *frame)
{
    return (enum sp_frame_kind)(uint8_t)(frame->key >> 32);
}

static inline void sp_frame_set_kind(struct sp_frame *frame, enum sp_frame_kind kind)
{
    frame->key = (frame->key & ~(UINT64_C(0xff) << 32)) | (uint64_t)kind << 32;
}

static inline bool sp_frame_can_end(const struct sp_frame *frame)
{
    return sp_frame_kind(frame) != SP_FRAME_FLOOR && sp_frame_kind(frame) != SP_FRAME_ROOT;
}

/* A holder as it is in a frame's key: a hash of its address, or 0 for NULL. */
static inline uint64_t sp_holder_key(const void *holder)
{
    return holder ? ((uintptr_t)holder * UINT64_C(0x9e3779b97f4a7c15) >> 40 | 1) << 40 : 0;
}

static inline uint64_t sp_frame_holder(const struct sp_frame *frame)
{
    return frame->key >> 40 << 40;
}

static inline bool sp_frame_has_moved(const struct sp_frame *frame)
{
    return sp_frame_kind(frame) == SP_FRAME_RETURNED && sp_frame_holder(frame);
}

static inline struct sp_node_counts *sp_frame_counts(const struct sp_frame *frame)
{
    return (struct sp_node_counts *)(frame->node + 1);
}

static inline int sp_frame_region(const struct sp_frame *frame)
{
    return (int)(uint32_t)frame->key;
}

/* What follows is the hot path: known paths, without counters. */

static inline uint64_t sp_edge_key(uint32_t parent, int region)
{
    /* The floor's id is -1, and no key may be 0. */
    return (uint64_t)(parent + 2) << 32 | (uint32_t)region;
}

/* The key's slot, or the empty one where it belongs. */
static inline struct sp_edge *sp_lane_find_edge(const struct sp_lane *lane, uint64_t key)
{
    for (uint64_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> 40;; at++) {
        struct sp_edge *edge = &lane->edges[at & lane->edge_mask];
        if (SP_LIKELY(edge->key == key) || edge->key == 0)
            return edge;
    }
}

static inline struct sp_frame *sp_lane_push(struct sp_lane *lane, const struct sp_edge *edge,
                                            int region)
{
    struct sp_frame *frame = ++lane->top;
    frame->key = (uint32_t)region;
    frame->node = edge->node;
    frame->inner = 0;
    frame->id = edge->id;
    return frame;
}

static inline struct sp_frame *sp_lane_try_descend(struct sp_lane *lane, int region)
{
    uint64_t key = sp_edge_key(lane->top->id, region);
    const struct sp_edge *edge = sp_lane_find_edge(lane, key);
    return SP_LIKELY(edge->key == key) ? sp_lane_push(lane, edge, region) : NULL;
}

static inline void sp_frame_open(struct sp_frame *frame, uint64_t now)
{
    struct sp_node *node = frame->node;
    frame->start = now;
    node->start = now;
    atomic_signal_fence(memory_order_release);
    node->state |= 1;
}

/* Counts the top frame's call, whose event is stored. The one store of `state` and `total` decides
 * whether the call happened; a reader recovers an event that is counted but not published. */
static inline void sp_lane_commit(struct sp_lane *lane, uint64_t duration)
{
    struct sp_frame *frame = lane->top;
    struct sp_node *node = frame->node;
    if (SP_UNLIKELY(duration < node->min))
        node->min = duration;
    if (SP_UNLIKELY(duration > node->max))
        node->max = duration;
    node->self += duration - frame->inner;
    sp_pair counted = {node->state + 1, node->total + duration};
    atomic_signal_fence(memory_order_release);
    *(volatile sp_pair *)node = counted;
    sp_timeline_publish(&lane->timeline);
    frame[-1].inner += duration;
    lane->top = frame - 1;
}

static inline void sp_lane_hold_top(struct sp_lane *lane, uint64_t holder)
{
    lane->top->key |= holder;
    lane->top->annotation = lane->annotation;
    lane->has_holders = true;
}

static inline bool sp_lane_try_close_key(struct sp_lane *lane, uint64_t key, uint64_t now)
{
    const struct sp_frame *frame = lane->top;
    uint64_t duration = now - frame->start;
    if (SP_UNLIKELY(frame->key != key) ||
        !sp_timeline_try_store(&lane->timeline, frame->id, now, duration))
        return false;
    sp_lane_commit(lane, duration);
    return true;
}

static inline bool sp_lane_try_close(struct sp_lane *lane, int region, uint64_t now)
{
    return sp_lane_try_close_key(lane, (uint32_t)region, now);
}

#endif
