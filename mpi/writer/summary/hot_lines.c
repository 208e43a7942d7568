#include "mpi/writer/summary/hot_lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/frames.h"
#include "mpi/writer/summary/format.h"

/* Each is an array in `sums`, by frame. Its last element is for samples without a stack. */
enum column { PYTHON, NATIVE, SYSTEM, MOST_ON_A_RANK, OF_ONE_RANK, FIRST_OF_LINE, COLUMNS };

enum { SHOWN_LINES = 5 };

static int64_t *column_of(const struct sp_hot_lines *lines, enum column column)
{
    return lines->sums + column * (lines->frame_count + 1);
}

static void add_part(struct sp_hot_lines *lines, const struct sp_part *part)
{
    int64_t *own = column_of(lines, OF_ONE_RANK);
    int64_t *most = column_of(lines, MOST_ON_A_RANK);
    memset(own, 0, (size_t)(lines->frame_count + 1) * sizeof *own);
    for (size_t i = 0; i < part->rank->site_count; i++) {
        const struct sp_site *site = &part->rank->sites[i];
        int32_t charged = part->sites[i].charged_frame;
        int64_t frame = charged < 0 ? lines->frame_count : column_of(lines, FIRST_OF_LINE)[charged];
        column_of(lines, PYTHON)[frame] += site->python_ns;
        column_of(lines, NATIVE)[frame] += site->native_ns;
        column_of(lines, SYSTEM)[frame] += site->system_ns;
        own[frame] += site->python_ns + site->native_ns + site->system_ns;
        most[frame] = own[frame] > most[frame] ? own[frame] : most[frame];
    }
}

/* A comprehension or a lambda is a function of its own, on the line of another. */
static void join_frames_of_a_line(const struct sp_hot_lines *lines,
                                  const struct sp_catalog *catalog)
{
    struct sp_intern places = {0};
    int64_t *first_of_place = column_of(lines, OF_ONE_RANK);
    for (int32_t frame = 0; frame < (int32_t)catalog->names[SP_NAME_FRAME].count; frame++) {
        struct sp_frame_row row = sp_frame_named(catalog, frame);
        uint64_t key[] = {sp_hash(row.file, strlen(row.file)), (uint64_t)row.line};
        uint32_t known = places.count;
        int32_t place = row.line > 0 ? sp_intern_add(&places, key, sizeof key) : -1;
        if (place == (int32_t)known)
            first_of_place[place] = frame;
        column_of(lines, FIRST_OF_LINE)[frame] = place < 0 ? frame : first_of_place[place];
    }
    sp_intern_clear(&places);
}

void sp_hot_lines_reduce(struct sp_hot_lines *lines, struct sp_team *team,
                         const struct sp_share *share)
{
    if (share->total_rows[SP_TABLE_SAMPLES] == 0)
        return;
    lines->frame_count = share->catalog.names[SP_NAME_FRAME].count;
    sp_team_broadcast(team, &lines->frame_count, sizeof lines->frame_count);
    int length = (int)lines->frame_count + 1;
    lines->sums = calloc((size_t)length * COLUMNS, sizeof *lines->sums);
    if (sp_team_agree(team, lines->sums ? 0 : -1, &(struct sp_error){0}) < 0 || !lines->sums) {
        sp_hot_lines_clear(lines);
        return;
    }
    join_frames_of_a_line(lines, &share->catalog);
    sp_team_broadcast(team, column_of(lines, FIRST_OF_LINE), (size_t)length * sizeof *lines->sums);
    for (size_t i = 0; i < share->part_count; i++)
        add_part(lines, &share->parts[i]);
    sp_team_combine(team, SP_TEAM_SUM, lines->sums, MOST_ON_A_RANK * length);
    sp_team_combine(team, SP_TEAM_MAX, column_of(lines, MOST_ON_A_RANK), length);
}

static int64_t time_of(const struct sp_hot_lines *lines, int64_t frame)
{
    return column_of(lines, PYTHON)[frame] + column_of(lines, NATIVE)[frame] +
           column_of(lines, SYSTEM)[frame];
}

/* The next after `previous`, or with -1 the hottest. Returns -1 at the end. */
static int64_t next_hottest(const struct sp_hot_lines *lines, int64_t previous)
{
    int64_t limit = previous < 0 ? INT64_MAX : time_of(lines, previous);
    int64_t best = -1;
    for (int64_t frame = 0; frame < lines->frame_count; frame++) {
        int64_t time = time_of(lines, frame);
        if ((time < limit || (time == limit && frame > previous)) &&
            time > (best < 0 ? 0 : time_of(lines, best)))
            best = frame;
    }
    return best;
}

static void add_share(struct sp_grid *grid, int64_t part, int64_t whole)
{
    char text[16];
    snprintf(text, sizeof text, "%.0f%%", 100.0 * (double)part / (double)whole);
    sp_grid_add(grid, 0, text);
}

struct table {
    struct sp_grid grid;
    int64_t total_ns;
    int ranks;
    bool has_python;
};

static void add_line(struct table *table, const struct sp_hot_lines *lines, int64_t frame,
                     const struct sp_frame_row *row)
{
    struct sp_grid *grid = &table->grid;
    int64_t time = time_of(lines, frame);
    char place[1024];
    if (row->line > 0)
        snprintf(place, sizeof place, "%s:%d %s", basename(row->file), row->line, row->function);
    else
        snprintf(place, sizeof place, "%s", row->function);
    sp_grid_add(grid, 0, place);
    sp_grid_add(grid, 0, sp_format_time((double)time / table->ranks).text);
    if (table->ranks > 1)
        sp_grid_add(grid, 0, sp_format_time((double)column_of(lines, MOST_ON_A_RANK)[frame]).text);
    add_share(grid, time, table->total_ns);
    if (table->has_python) {
        add_share(grid, column_of(lines, PYTHON)[frame], time);
        add_share(grid, column_of(lines, NATIVE)[frame], time);
    }
    add_share(grid, column_of(lines, SYSTEM)[frame], time);
}

static void add_heading(struct table *table)
{
    const char *cells[] = {"hottest lines",
                           table->ranks > 1 ? "mean CPU" : "CPU time",
                           table->ranks > 1 ? "max" : NULL,
                           "share",
                           table->has_python ? "Python" : NULL,
                           table->has_python ? "native" : NULL,
                           "system"};
    for (size_t i = 0; i < sizeof cells / sizeof *cells; i++) {
        table->grid.columns += cells[i] != NULL;
        if (cells[i])
            sp_grid_add(&table->grid, 0, cells[i]);
    }
}

void sp_summary_hot_lines(struct sp_buffer *out, const struct sp_index *index,
                          const struct sp_hot_lines *lines)
{
    const struct sp_frame_row *frames = sp_index_rows(index, SP_TABLE_FRAMES);
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    struct table table = {0};
    if (!lines->sums || next_hottest(lines, -1) < 0)
        return;
    for (size_t i = 0; i < sp_index_count(index, SP_TABLE_RANK_INFO); i++)
        table.ranks += ranks[i].rows[SP_TABLE_SAMPLES].count > 0;
    for (int64_t frame = 0; frame <= lines->frame_count; frame++) {
        table.total_ns += time_of(lines, frame);
        table.has_python |= column_of(lines, PYTHON)[frame] > 0;
    }
    add_heading(&table);
    int64_t frame = next_hottest(lines, -1);
    for (int shown = 0; shown < SHOWN_LINES && frame >= 0; shown++) {
        if (shown > 0 && time_of(lines, frame) < table.total_ns / 100)
            break;
        add_line(&table, lines, frame, &frames[frame]);
        frame = next_hottest(lines, frame);
    }
    sp_buffer_print(out, "\n");
    sp_grid_finish(&table.grid, out);
}

void sp_hot_lines_clear(struct sp_hot_lines *lines)
{
    free(lines->sums);
    *lines = (struct sp_hot_lines){0};
}
