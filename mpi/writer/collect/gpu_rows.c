#include "mpi/writer/collect/gpu_rows.h"

#include "mpi/writer/collect/rows.h"

struct source {
    const struct sp_part *part;
    const struct sp_gpu_journal *journal;
    struct sp_sink *sink;
};

static const struct sp_part_lane *lane_of(const struct source *source, uint32_t id)
{
    return &source->part->lanes[source->journal->lanes[id].index];
}

uint64_t sp_count_gpu_times(const struct sp_rank *rank)
{
    uint64_t count = 0;
    for (const struct sp_gpu_journal *journal = rank->gpu; journal; journal = journal->next)
        count += journal->time_count;
    return count;
}

int sp_produce_gpu_stats(const struct sp_part *part, struct sp_sink *sink, struct sp_error *error)
{
    (void)error;
    for (struct source at = {part, part->rank->gpu, sink}; at.journal;
         at.journal = at.journal->next) {
        for (size_t i = 0; i < at.journal->total_count; i++) {
            const struct sp_gpu_total_block *total = &at.journal->totals[i];
            const struct sp_part_lane *lane = lane_of(&at, total->lane);
            struct sp_gpu_stats_row row = {.rank = part->rank->rank,
                                           .lane = lane->number,
                                           .path = lane->paths[total->node],
                                           .device = total->device,
                                           .calls = (int64_t)total->calls,
                                           .total_ns = (int64_t)total->total_ns,
                                           .min_ns = (int64_t)total->min_ns,
                                           .max_ns = (int64_t)total->max_ns};
            if (sp_put_row(sink, &row, sizeof row) < 0)
                return -1;
        }
    }
    return 0;
}

static int put_time(const struct sp_gpu_time *time, void *context)
{
    const struct source *source = context;
    const struct sp_part_lane *lane = lane_of(source, time->lane);
    int64_t start_ns = sp_scale_instant(&source->journal->scale, time->start);
    struct sp_gpu_event_row row = {.rank = source->part->rank->rank,
                                   .lane = lane->number,
                                   .path = lane->paths[time->node],
                                   .device = time->device,
                                   .start_ns = start_ns - source->part->origin_ns,
                                   .gpu_ns = time->gpu_ns};
    return sp_put_row(source->sink, &row, sizeof row);
}

int sp_produce_gpu_events(const struct sp_part *part, struct sp_sink *sink, struct sp_error *error)
{
    uint64_t left = part->gpu_time_count;
    for (struct source at = {part, part->rank->gpu, sink}; at.journal && left > 0;
         at.journal = at.journal->next) {
        uint64_t count = at.journal->time_count < left ? at.journal->time_count : left;
        if (sp_gpu_times_visit(at.journal, count, put_time, &at, error) < 0)
            return -1;
        left -= count;
    }
    return 0;
}

int sp_produce_gpu_samples(const struct sp_part *part, struct sp_sink *sink, struct sp_error *error)
{
    (void)error;
    for (const struct sp_gpu_journal *journal = part->rank->gpu; journal; journal = journal->next) {
        for (size_t i = 0; i < journal->sample_count; i++) {
            const struct sp_gpu_sample *sample = &journal->samples[i];
            struct sp_gpu_sample_row row = {.rank = part->rank->rank,
                                            .device = sample->device,
                                            .start_ns = sample->start_ns - part->origin_ns,
                                            .utilization = sp_gpu_utilization(&sample->usage),
                                            .device_bytes = sample->usage.device_bytes,
                                            .process_bytes = sample->usage.process_bytes};
            if (sp_put_row(sink, &row, sizeof row) < 0)
                return -1;
        }
    }
    return 0;
}
