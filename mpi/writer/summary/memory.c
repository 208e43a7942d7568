#include "mpi/writer/summary/memory.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/frames.h"
#include "mpi/writer/summary/format.h"
#include "mpi/writer/text.h"
#include "runtime/journal/memory.h"

static const struct sp_memory_outline none = {-1, -1, -1, -1, -1, -1};

static void find_largest_frame(struct sp_memory_outline *outline,
                               const struct sp_numbered_rank *numbered,
                               const struct sp_process_memory *process)
{
    int32_t last = 0;
    for (size_t i = 0; i < numbered->rank->site_count; i++)
        last = numbered->sites[i].charged_frame > last ? numbered->sites[i].charged_frame : last;
    int64_t *sums = calloc((size_t)last + 1, sizeof *sums);
    for (size_t i = 0; sums && i < process->use_count; i++) {
        int32_t frame = numbered->sites[process->uses[i].site].charged_frame;
        if (frame >= 0 && (sums[frame] += process->uses[i].at_peak) > outline->frame_bytes) {
            outline->frame = frame;
            outline->frame_bytes = sums[frame];
        }
    }
    free(sums);
}

static struct sp_memory_outline outline_of(const struct sp_share *share)
{
    struct sp_memory_outline outline = none;
    for (const struct sp_numbered_rank *numbered = share->ranks;
         numbered < share->ranks + share->rank_count; numbered++) {
        for (size_t i = 0; i < numbered->rank->memory_count; i++) {
            const struct sp_process_memory *process = &numbered->rank->memory[i];
            if (process->peak == 0 || process->peak <= outline.peak)
                continue;
            outline = (struct sp_memory_outline){
                numbered->rank->rank, process->peak, process->unfreed, process->has_ended, -1, -1};
            find_largest_frame(&outline, numbered, process);
        }
    }
    return outline;
}

struct sp_memory_outline sp_memory_outline_reduce(struct sp_team *team,
                                                  const struct sp_share *share)
{
    if (share->total_rows[SP_TABLE_MEMORY] == 0)
        return none;
    struct sp_memory_outline own = outline_of(share);
    int64_t peak = own.peak;
    sp_team_combine(team, SP_TEAM_MAX, &peak, 1);
    int64_t rank = own.peak == peak ? own.rank : INT64_MAX;
    sp_team_combine(team, SP_TEAM_MIN, &rank, 1);
    int64_t numbers[sizeof own / sizeof(int64_t)];
    memcpy(numbers, own.rank == rank ? &own : &none, sizeof own);
    sp_team_combine(team, SP_TEAM_MAX, numbers, sizeof numbers / sizeof *numbers);
    memcpy(&own, numbers, sizeof own);
    return own;
}

void sp_summary_memory(struct sp_buffer *out, const struct sp_index *index,
                       const struct sp_memory_outline *outline)
{
    if (outline->rank < 0)
        return;
    sp_buffer_print(out, "\n  memory: at most %s allocated", sp_format_bytes(outline->peak).text);
    if (sp_index_count(index, SP_TABLE_RANK_INFO) > 1)
        sp_buffer_print(out, " (rank %d)", (int)outline->rank);
    if (outline->frame >= 0) {
        const struct sp_frame_row *frame =
            (const struct sp_frame_row *)sp_index_rows(index, SP_TABLE_FRAMES) + outline->frame;
        sp_buffer_print(out, ", %s of it by ", sp_format_bytes(outline->frame_bytes).text);
        sp_text_put_printable(out, frame->line > 0 ? basename(frame->file) : frame->function, 60);
        if (frame->line > 0)
            sp_buffer_print(out, ":%d", frame->line);
    }
    sp_buffer_print(out, "; %s %s\n", sp_format_bytes(outline->unfreed).text,
                    outline->has_ended ? "never freed" : "held when last heard from");
}
