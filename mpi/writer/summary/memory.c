#include "mpi/writer/summary/memory.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/frames.h"
#include "mpi/writer/summary/format.h"
#include "mpi/writer/text.h"
#include "runtime/journal/tables.h"
#include "runtime/modules/memory/description.h"

static const struct sp_memory_outline none = {-1, -1, -1, -1, -1, -1};

struct search {
    struct sp_memory_outline outline;
    const struct sp_numbered_rank *numbered, *highest;
    int64_t process;
    int64_t *frame_bytes;
};

static int compare_peak(const union sp_cell *row, void *context)
{
    struct search *search = context;
    if (row[SP_PROCESS_PEAK].number > 0 && row[SP_PROCESS_PEAK].number > search->outline.peak) {
        search->highest = search->numbered;
        search->process = row[SP_PROCESS_KEY].number;
        search->outline = (struct sp_memory_outline){search->numbered->rank->rank,
                                                     row[SP_PROCESS_PEAK].number,
                                                     row[SP_PROCESS_UNFREED].number,
                                                     row[SP_PROCESS_HAS_ENDED].number,
                                                     -1,
                                                     -1};
    }
    return 0;
}

static int charge_frame(const union sp_cell *row, void *context)
{
    struct search *search = context;
    int32_t frame = search->highest->sites[row[SP_MEMORY_SITE].number].charged_frame;
    if (frame >= 0 && row[SP_MEMORY_PROCESS].number == search->process &&
        (search->frame_bytes[frame] += row[SP_MEMORY_AT_PEAK].number) >
            search->outline.frame_bytes) {
        search->outline.frame = frame;
        search->outline.frame_bytes = search->frame_bytes[frame];
    }
    return 0;
}

static struct sp_memory_outline outline_of(const struct sp_share *share)
{
    struct search search = {.outline = none};
    struct sp_error ignored;
    for (search.numbered = share->ranks; search.numbered < share->ranks + share->rank_count;
         search.numbered++)
        sp_table_visit(search.numbered->rank, &sp_memory_processes, UINT64_MAX, compare_peak,
                       &search, &ignored);
    const struct sp_numbered_rank *highest = search.highest;
    int32_t last = 0;
    for (size_t i = 0; highest && i < highest->rank->site_count; i++)
        last = highest->sites[i].charged_frame > last ? highest->sites[i].charged_frame : last;
    if (highest && (search.frame_bytes = calloc((size_t)last + 1, sizeof(int64_t))))
        sp_table_visit(highest->rank, &sp_memory_sites, UINT64_MAX, charge_frame, &search,
                       &ignored);
    free(search.frame_bytes);
    return search.outline;
}

struct sp_memory_outline sp_memory_outline_reduce(struct sp_team *team,
                                                  const struct sp_share *share)
{
    int id = sp_file_tables_find(share->tables, &sp_memory_sites);
    if (id < 0 || share->total_rows[id] == 0)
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
