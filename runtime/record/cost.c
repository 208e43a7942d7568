#include "runtime/record/cost.h"

#include <unistd.h>

#include "runtime/record/clock.h"
#include "runtime/record/lane.h"
#include "runtime/record/regions.h"

static double measure_bare_cost(void)
{
    enum { ROUNDS = 4, CALLS = 64, SCRATCH_WORDS = 256 };
    struct sp_node node = {0};
    struct sp_frame frames[2] = {sp_floor_frame()};
    struct sp_edge edges[2] = {0};
    struct sp_lane lane = {.top = frames, .edges = edges, .edge_mask = 1};
    uint64_t key = sp_edge_key(frames[0].id, SP_REGION_ROOT);
    *sp_lane_find_edge(&lane, key) = (struct sp_edge){key, &node, 0};
    uint64_t best = UINT64_MAX;
    uint64_t scratch[SCRATCH_WORDS];
    for (int round = 0; round < ROUNDS; round++) {
        sp_timeline_open(&lane.timeline, NULL, NULL,
                         (struct sp_timeline_room){0, scratch, SCRATCH_WORDS});
        uint64_t start = lane.timeline.previous_end = sp_clock_ticks();
        for (int call = 0; call < CALLS; call++) {
            struct sp_frame *frame = sp_lane_try_descend(&lane, SP_REGION_ROOT);
            if (frame)
                sp_frame_open(frame, sp_clock_ticks());
            if (!sp_lane_try_close(&lane, SP_REGION_ROOT, sp_clock_ticks()))
                lane.top = frames;
        }
        uint64_t ticks = sp_clock_ticks() - start;
        best = ticks < best ? ticks : best;
    }
    return (double)best / CALLS;
}

double sp_measure_call_cost(const struct sp_counter_plugin *counter_plugin)
{
    struct sp_reading reading;
    uint64_t best = counter_plugin ? UINT64_MAX : 0;
    bool is_main_thread = gettid() == getpid();
    for (int round = 0; counter_plugin && is_main_thread && round < 4; round++) {
        uint64_t start = sp_clock_ticks();
        sp_reading_count(&reading, counter_plugin, true);
        uint64_t ticks = sp_clock_ticks() - start;
        best = ticks < best ? ticks : best;
    }
    return best == UINT64_MAX ? 0 : measure_bare_cost() + 2 * (double)best;
}
