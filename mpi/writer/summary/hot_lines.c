#include "mpi/writer/summary/hot_lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/frames.h"
#include "mpi/writer/summary/format.h"

/* The sums of an SP_TOTAL_OF_LINE. */
enum { PYTHON_NS, NATIVE_NS, SYSTEM_NS, LINE_SUMS };

enum { SHOWN_LINES = 5 };

static void add_samples(struct sp_totals *totals, const struct sp_numbered_rank *numbered,
                        const int32_t *first_of_line)
{
    for (size_t i = 0; i < numbered->rank->site_count; i++) {
        const struct sp_site *site = &numbered->rank->sites[i];
        int32_t frame = numbered->sites[i].charged_frame;
        struct sp_total *total = sp_totals_get(totals, SP_TOTAL_OF_LINE,
                                               frame < 0 ? -1 : first_of_line[frame], LINE_SUMS);
        if (!total)
            return;
        total->sums[PYTHON_NS] += (double)site->python_ns;
        total->sums[NATIVE_NS] += (double)site->native_ns;
        total->sums[SYSTEM_NS] += (double)site->system_ns;
        sp_total_add_time(total, numbered->rank->rank,
                          site->python_ns + site->native_ns + site->system_ns);
    }
}

/* A comprehension or a lambda is a function of its own, on the line of another. */
static void join_frames_of_a_line(int32_t *first_of_line, int32_t *first_of_place,
                                  const struct sp_catalog *catalog)
{
    struct sp_intern places = {0};
    for (int32_t frame = 0; frame < (int32_t)catalog->names[SP_NAME_FRAME].count; frame++) {
        struct sp_frame_row row = sp_frame_named(catalog, frame);
        uint64_t key[] = {sp_hash(row.file, strlen(row.file)), (uint64_t)row.line};
        uint32_t known = places.count;
        int32_t place = row.line > 0 ? sp_intern_add(&places, key, sizeof key) : -1;
        if (place == (int32_t)known)
            first_of_place[place] = frame;
        first_of_line[frame] = place < 0 ? frame : first_of_place[place];
    }
    sp_intern_clear(&places);
}

void sp_hot_lines_add(struct sp_totals *totals, struct sp_team *team, const struct sp_share *share)
{
    if (share->total_rows[SP_TABLE_SAMPLES] == 0)
        return;
    size_t frames = share->catalog.names[SP_NAME_FRAME].count;
    sp_team_broadcast(team, &frames, sizeof frames);
    int32_t *first_of_line = calloc(2 * frames + 1, sizeof *first_of_line);
    if (sp_team_agree(team, first_of_line ? 0 : -1, &(struct sp_error){0}) == 0 && first_of_line) {
        join_frames_of_a_line(first_of_line, first_of_line + frames, &share->catalog);
        sp_team_broadcast(team, first_of_line, frames * sizeof *first_of_line);
        for (size_t i = 0; i < share->rank_count; i++)
            add_samples(totals, &share->ranks[i], first_of_line);
    }
    free(first_of_line);
}

struct table {
    struct sp_grid grid;
    struct line {
        const struct sp_total *total;
        int64_t frame;
    } lines[SHOWN_LINES + 1]; /* the hottest first */
    int line_count, ranks;
    int64_t total_ns;
    bool has_python;
};

static void consider(struct table *table, const struct sp_total *total, int64_t frame)
{
    table->total_ns += total->total_ns;
    table->has_python |= total->sums[PYTHON_NS] > 0;
    if (frame < 0 || total->total_ns == 0)
        return;
    int at = table->line_count;
    for (; at > 0 && table->lines[at - 1].total->total_ns < total->total_ns; at--)
        table->lines[at] = table->lines[at - 1];
    table->lines[at] = (struct line){total, frame};
    table->line_count += table->line_count < SHOWN_LINES;
}

static void add_share(struct sp_grid *grid, double ns, int64_t whole_ns)
{
    char text[16];
    snprintf(text, sizeof text, "%.0f%%", 100 * ns / (double)whole_ns);
    sp_grid_add(grid, 0, text);
}

static void add_line(struct table *table, const struct sp_total *total,
                     const struct sp_frame_row *row)
{
    struct sp_grid *grid = &table->grid;
    char place[1024];
    if (row->line > 0)
        snprintf(place, sizeof place, "%s:%d %s", basename(row->file), row->line, row->function);
    else
        snprintf(place, sizeof place, "%s", row->function);
    sp_grid_add(grid, 0, place);
    sp_grid_add(grid, 0, sp_format_time((double)total->total_ns / table->ranks).text);
    if (table->ranks > 1) {
        sp_grid_add(grid, 0, sp_format_time((double)total->max_ns).text);
        sp_grid_add(grid, 0, sp_format_rank(total->slowest).text);
    }
    add_share(grid, (double)total->total_ns, table->total_ns);
    if (table->has_python) {
        add_share(grid, total->sums[PYTHON_NS], total->total_ns);
        add_share(grid, total->sums[NATIVE_NS], total->total_ns);
    }
    add_share(grid, total->sums[SYSTEM_NS], total->total_ns);
}

static void add_heading(struct table *table)
{
    const char *cells[] = {"hottest lines",
                           table->ranks > 1 ? "mean CPU" : "CPU time",
                           table->ranks > 1 ? "max" : NULL,
                           table->ranks > 1 ? "on rank" : NULL,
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
                          const struct sp_totals *totals)
{
    const struct sp_frame_row *frames = sp_index_rows(index, SP_TABLE_FRAMES);
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    struct table table = {0};
    for (uint32_t i = 0; !totals->failed && i < totals->keys.count; i++) {
        struct sp_total_key key;
        const struct sp_total *total = sp_totals_at(totals, i, &key);
        if (key.kind == SP_TOTAL_OF_LINE)
            consider(&table, total, key.id);
    }
    if (table.line_count == 0)
        return;
    for (size_t i = 0; i < sp_index_count(index, SP_TABLE_RANK_INFO); i++)
        table.ranks += ranks[i].rows[SP_TABLE_SAMPLES].count > 0;
    add_heading(&table);
    for (int i = 0; i < table.line_count; i++)
        if (i == 0 || table.lines[i].total->total_ns >= table.total_ns / 100)
            add_line(&table, table.lines[i].total, &frames[table.lines[i].frame]);
    sp_buffer_print(out, "\n");
    sp_grid_finish(&table.grid, out);
}
