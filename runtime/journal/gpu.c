#include "runtime/journal/gpu.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"

static bool has_place(const struct sp_gpu_journal *journal, uint32_t lane, uint32_t node)
{
    return lane < journal->lane_count && node < journal->lanes[lane].node_count;
}

static bool is_sound(const struct sp_gpu_journal *journal, const struct sp_gpu_time *time)
{
    return has_place(journal, time->lane, time->node) && time->gpu_ns >= 0;
}

static const char *copy_text(struct sp_pool *kept, const char *text, size_t size)
{
    char *copy = sp_pool_allocate(kept, size + 1, 1);
    return copy ? memcpy(copy, text, size) : "";
}

static void read_device(struct sp_gpu_journal *journal, const struct sp_gpu_device_block *block,
                        int rank, struct sp_pool *kept)
{
    const struct sp_gpu_usage *usage = &block->usage;
    struct sp_gpu_device device = {.rank = rank,
                                   .device = block->device,
                                   .name = copy_text(kept, block->name, sizeof block->name),
                                   .uuid = copy_text(kept, block->uuid, sizeof block->uuid),
                                   .memory_bytes = block->total_bytes,
                                   .readings = usage->readings,
                                   .utilization = sp_gpu_utilization(usage),
                                   .peak_device_bytes = usage->device_bytes,
                                   .peak_process_bytes = usage->process_bytes};
    SP_POOL_APPEND(kept, journal->devices, journal->device_count, device);
}

static void read_block(struct sp_gpu_journal *journal, const struct sp_block *block, int rank,
                       struct sp_pool *kept)
{
    const struct sp_gpu_total_block *total = (const void *)block;
    const struct sp_gpu_sample_block *source = (const void *)block;
    if (block->type == SP_BLOCK_GPU_TOTAL && total->calls > 0 &&
        has_place(journal, total->lane, total->node)) {
        SP_POOL_APPEND(kept, journal->totals, journal->total_count, *total);
    } else if (block->type == SP_BLOCK_GPU_DEVICE &&
               block->size >= sizeof(struct sp_gpu_device_block)) {
        read_device(journal, (const void *)block, rank, kept);
    } else if (block->type == SP_BLOCK_GPU_SAMPLE && journal->file) {
        struct sp_gpu_sample sample = {
            source->device, sp_scale_instant(&journal->scale, source->start), source->usage};
        SP_POOL_APPEND(kept, journal->samples, journal->sample_count, sample);
    }
}

static const struct sp_gpu_time *times_of(const struct sp_window_block *window, size_t *count)
{
    *count = window->chunk.words <= SP_WINDOW_WORDS ? window->chunk.words / SP_GPU_TIME_WORDS : 0;
    return (const struct sp_gpu_time *)window->words;
}

/* Only the heads of the other chunks are read. */
static void find_chunks(struct sp_gpu_journal *journal, struct sp_window_block *buffer,
                        struct sp_pool *kept)
{
    int fd = open(journal->file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct sp_chunk head;
    for (uint64_t offset = 0; fd >= 0 && sp_read_at(fd, &head, sizeof head, (off_t)offset) == 0 &&
                              head.words <= SP_WINDOW_WORDS;
         offset += sizeof head + head.words * sizeof(uint64_t)) {
        if (head.lane != SP_GPU_CHUNK)
            continue;
        if (sp_chunk_read(fd, offset, buffer) < 0)
            break;
        SP_POOL_APPEND(kept, journal->chunks, journal->chunk_count, offset);
        size_t count;
        for (const struct sp_gpu_time *time = times_of(buffer, &count); count > 0; count--)
            journal->time_count += is_sound(journal, time++);
    }
    if (fd >= 0)
        close(fd);
}

static void read_times(struct sp_gpu_journal *journal, const struct sp_window_block *window,
                       struct sp_pool *scratch, struct sp_pool *kept)
{
    struct sp_window_block *buffer = sp_pool_allocate(scratch, 1, sizeof *buffer);
    if (buffer)
        find_chunks(journal, buffer, kept);
    if (window->chunk.sequence < journal->chunk_count)
        return;
    size_t count;
    for (const struct sp_gpu_time *time = times_of(window, &count); count > 0; count--, time++)
        if (is_sound(journal, time))
            SP_POOL_APPEND(kept, journal->window, journal->window_count, *time);
    journal->time_count += journal->window_count;
}

static struct sp_gpu_journal *create(const struct sp_snapshot *snapshot, struct sp_rank *rank,
                                     size_t first_lane, struct sp_pool *kept)
{
    struct sp_gpu_journal *journal = sp_pool_allocate(kept, 1, sizeof *journal);
    struct sp_gpu_lane *lanes = sp_pool_allocate(kept, snapshot->lane_count + 1, sizeof *lanes);
    if (!journal || !lanes)
        return NULL;
    journal->lanes = lanes;
    journal->lane_count = snapshot->lane_count;
    for (size_t i = first_lane; i < rank->lane_count; i++) {
        struct sp_rank_lane *lane = &rank->lanes[i];
        lane->gpu = &lanes[lane->id_in_journal];
        lane->gpu->node_count = (uint32_t)lane->path_count;
    }
    struct sp_gpu_journal **link = &rank->gpu;
    while (*link)
        link = &(*link)->next;
    return *link = journal;
}

void sp_gpu_journal_read(struct sp_snapshot *snapshot, const struct sp_time_scale *scale,
                         const char *events_file, struct sp_rank *rank, size_t first_lane,
                         struct sp_pool *kept)
{
    struct sp_gpu_journal *journal =
        snapshot->gpu_block_count > 0 ? create(snapshot, rank, first_lane, kept) : NULL;
    if (!journal)
        return;
    journal->scale = *scale;
    journal->file = events_file;
    for (size_t i = 0; i < snapshot->gpu_block_count; i++) {
        const struct sp_block *block = snapshot->gpu_blocks[i];
        const struct sp_gpu_state_block *state = (const void *)block;
        if (block->type == SP_BLOCK_GPU_STATE)
            journal->causes = state->causes | (state->in_flight > 0 ? 1U << SP_GPU_UNRESOLVED : 0);
        else if (block->type != SP_BLOCK_GPU_TIMES)
            read_block(journal, block, rank->rank, kept);
        else if (events_file && block->size == sizeof(struct sp_window_block) &&
                 journal->time_count == 0)
            read_times(journal, (const void *)block, &snapshot->scratch, kept);
    }
}

void sp_gpu_number_lanes(struct sp_rank *rank)
{
    for (size_t i = 0; i < rank->lane_count; i++)
        if (rank->lanes[i].gpu)
            rank->lanes[i].gpu->index = i;
}

#define SOME "some calls have no GPU time: "

static const char *const sentences[SP_GPU_CAUSES] = {
    [SP_GPU_LATE_CONTEXT] = SOME "they began before their thread had a CUDA context",
    [SP_GPU_OTHER_CONTEXT] = SOME "they ended on another device or context than they began on",
    [SP_GPU_CAPTURING] = SOME "they began or ended during the capture of a CUDA graph",
    [SP_GPU_OTHER_STREAM] =
        SOME "their stream was not the current device's, or changed to one that was ahead",
    [SP_GPU_BACKLOG] = SOME "the device was too many calls behind",
    [SP_GPU_UNRESOLVED] = SOME "it was not yet known when their context or the recording ended",
    [SP_GPU_CUT_SHORT] = SOME "a checkpoint, or the end of their thread or caller, cut them short",
    [SP_GPU_FAILED] = SOME "the driver or back end reported an error",
    [SP_GPU_OLD_DRIVER] = "no GPU times: they need the driver of CUDA 12.0 or later",
    [SP_GPU_FORKED] = "a process that was forked after CUDA was initialised has no GPU times",
    [SP_GPU_NO_NVML] = "no GPU utilisation or memory: NVML (libnvidia-ml.so.1) does not give them",
    [SP_GPU_NO_PLUGIN] = "no GPU times: the GPU plugin cannot be loaded",
};

size_t sp_gpu_explain(const struct sp_rank *rank, const char *notes[SP_GPU_CAUSES])
{
    uint32_t causes = 0;
    bool has_times = false;
    bool has_devices = false;
    for (const struct sp_gpu_journal *journal = rank->gpu; journal; journal = journal->next) {
        causes |= journal->causes;
        has_times |= journal->total_count > 0;
        has_devices |= journal->device_count > 0;
    }
    const uint32_t no_nvml = 1U << SP_GPU_NO_NVML;
    if (!has_times && !has_devices && (causes & ~no_nvml) == 0) {
        notes[0] = causes ? "no GPU times: no CUDA context was used, and no NVIDIA driver was found"
                          : "no GPU times: no CUDA context was used";
        return 1;
    }
    size_t count = 0;
    for (int cause = 0; cause < SP_GPU_CAUSES; cause++)
        if ((causes & 1U << cause) && sentences[cause] && (has_devices || cause != SP_GPU_NO_NVML))
            notes[count++] = sentences[cause];
    return count;
}

struct visit {
    const struct sp_gpu_journal *journal;
    uint64_t left;
    sp_gpu_time_visitor *visitor;
    void *context;
};

static int visit_times(struct visit *visit, const struct sp_gpu_time *time, size_t count)
{
    for (; count > 0 && visit->left > 0; count--, time++) {
        if (!is_sound(visit->journal, time))
            continue;
        visit->left--;
        if (visit->visitor(time, visit->context) < 0)
            return -1;
    }
    return 0;
}

int sp_gpu_times_visit(const struct sp_gpu_journal *journal, uint64_t count,
                       sp_gpu_time_visitor *visitor, void *context, struct sp_error *error)
{
    struct visit visit = {journal, count, visitor, context};
    struct sp_window_block *buffer = journal->chunk_count > 0 ? malloc(sizeof *buffer) : NULL;
    int fd = buffer ? open(journal->file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    int result = 0;
    for (size_t i = 0; result == 0 && visit.left > 0 && i < journal->chunk_count; i++) {
        if (fd < 0 || sp_chunk_read(fd, journal->chunks[i], buffer) < 0) {
            result = sp_fail(error, "cannot read %s: %m", journal->file);
        } else {
            size_t size;
            const struct sp_gpu_time *times = times_of(buffer, &size);
            result = visit_times(&visit, times, size);
        }
    }
    if (fd >= 0)
        close(fd);
    free(buffer);
    if (result < 0 || visit_times(&visit, journal->window, journal->window_count) < 0)
        return -1;
    return visit.left > 0 ? sp_fail(error, "%s changed while it was read", journal->file) : 0;
}
