#include "mpi/writer/merge/amend.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/numbering.h"
#include "mpi/writer/collect/rows.h"
#include "mpi/writer/file/publish.h"
#include "mpi/writer/survey.h"
#include "runtime/run/departure.h"

struct amendment {
    const struct sp_write_request *request;
    struct sp_write_outcome *outcome;
    struct sp_run_folder without_events;
    bool is_large, is_compressed;
    hid_t file;
    struct sp_existing existing;
    struct sp_intern notes;
};

/* The columns without strings, which would be stored anew. HDF5 leaves the others as they are. */
static hid_t numbers_of(enum sp_table_id id)
{
    hid_t all = sp_h5_row_type(&sp_tables[id]);
    hid_t numbers = H5Tcreate(H5T_COMPOUND, sp_tables[id].row_size);
    for (int i = 0; i < H5Tget_nmembers(all); i++) {
        const struct sp_column *column = &sp_tables[id].columns[i];
        hid_t type = H5Tget_member_type(all, (unsigned)i);
        if (column->type != SP_TEXT)
            H5Tinsert(numbers, column->name, column->offset, type);
        sp_h5_release(type);
    }
    sp_h5_release(all);
    return numbers;
}

enum direction { READ, WRITE };

static bool transfer(hid_t file, enum direction direction, enum sp_table_id id, struct sp_span span,
                     void *rows)
{
    if (span.count == 0)
        return true;
    hid_t dataset = H5Dopen2(file, sp_tables[id].name, H5P_DEFAULT);
    hid_t type = numbers_of(id);
    hid_t memory = sp_h5_space(span.count);
    hid_t slice = sp_h5_slice(sp_h5_row_count(dataset), span);
    herr_t status = direction == READ ? H5Dread(dataset, type, memory, slice, H5P_DEFAULT, rows)
                                      : H5Dwrite(dataset, type, memory, slice, H5P_DEFAULT, rows);
    sp_h5_release(slice);
    sp_h5_release(memory);
    sp_h5_release(type);
    /* Closing writes the rows out, so tables change in the order of these calls. */
    return H5Dclose(dataset) >= 0 && status >= 0;
}

/* A rank's rows of one table, as the file has them and as its journals give them now. Ids in the
 * second are not the file's, but the rows are in the same order. */
struct rows {
    struct sp_buffer stored, current;
};

/* Fails if they differ in number. Clear them in any case. */
static bool load_rows(struct rows *rows, hid_t file, const struct sp_numbered_rank *numbered,
                      enum sp_table_id id, struct sp_span span)
{
    *rows = (struct rows){0};
    if (sp_produce_into(&rows->current, &sp_tables[id], numbered) < 0 ||
        (int64_t)(rows->current.size / sp_tables[id].row_size) != span.count)
        return false;
    return span.count == 0 || (sp_buffer_extend(&rows->stored, rows->current.size) &&
                               transfer(file, READ, id, span, rows->stored.data));
}

static void clear_rows(struct rows *rows)
{
    sp_buffer_clear(&rows->stored);
    sp_buffer_clear(&rows->current);
}

static bool amend_values(hid_t file, const struct sp_numbered_rank *numbered, enum sp_table_id id,
                         struct sp_span span)
{
    struct rows rows;
    bool is_done = load_rows(&rows, file, numbered, id, span);
    struct sp_value_row *stored = (void *)rows.stored.data;
    const struct sp_value_row *current = (const void *)rows.current.data;
    for (int64_t i = 0; is_done && i < span.count; i++)
        stored[i].value = current[i].value;
    is_done = is_done && transfer(file, WRITE, id, span, stored);
    clear_rows(&rows);
    return is_done;
}

/* One lane's rows among a rank's statistics. */
struct lane_stats {
    struct sp_stats_row *stored;
    const struct sp_stats_row *current;
    int64_t count;
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Of the call that `event` is, of which `inner_ns` were spent in the call inside it. */
static void lengthen(struct sp_stats_row *row, const struct sp_stats_row *current,
                     struct sp_event *event, int64_t added_ns, int64_t inner_ns)
{
    if (row->min_ns == event->duration_ns)
        row->min_ns = row->calls == 1 ? row->min_ns + added_ns
                                      : clamp(current->min_ns, row->min_ns, row->min_ns + added_ns);
    event->duration_ns += added_ns;
    row->total_ns += added_ns;
    row->self_ns += added_ns - inner_ns;
    if (row->max_ns < event->duration_ns)
        row->max_ns = event->duration_ns;
}

/* The write completed the calls that were open. They are the lane's last events, innermost first,
 * and end at `written_ns`. Each gets the time that its path has gained, so that events and
 * statistics still agree to the nanosecond. Returns their number. */
static int64_t lengthen_open_calls(struct lane_stats lane, struct sp_event *events, int64_t count,
                                   int64_t written_ns, int64_t end_ns)
{
    int64_t first = count;
    while (first > 0 && events[first - 1].start_ns + events[first - 1].duration_ns == written_ns)
        first--;
    int64_t inner_ns = 0;
    for (int64_t at = first, row = lane.count - 1; at < count; at++) {
        while (row >= 0 && lane.stored[row].path != events[at].path)
            row--;
        if (row < 0)
            return -1;
        int64_t added_ns = clamp(lane.current[row].total_ns - lane.stored[row].total_ns, inner_ns,
                                 end_ns - written_ns);
        lengthen(&lane.stored[row], &lane.current[row], &events[at], added_ns, inner_ns);
        inner_ns = added_ns;
    }
    return count - first;
}

/* Returns how many events it has changed, or -1. */
static int64_t amend_events(hid_t file, struct lane_stats lane, int64_t written_ns, int64_t end_ns)
{
    struct sp_lane_row row;
    if (!transfer(file, READ, SP_TABLE_LANES, (struct sp_span){lane.stored->lane, 1}, &row))
        return -1;
    /* A path has at most one open call. */
    int64_t count = clamp(row.events.count, 0, lane.count);
    int64_t end = row.events.first + row.events.count;
    struct sp_event *events = calloc((size_t)count + 1, sizeof *events);
    int64_t changed = -1;
    if (events &&
        transfer(file, READ, SP_TABLE_EVENTS, (struct sp_span){end - count, count}, events))
        changed = lengthen_open_calls(lane, events, count, written_ns, end_ns);
    if (changed > 0 &&
        !transfer(file, WRITE, SP_TABLE_EVENTS, (struct sp_span){end - changed, changed},
                  events + count - changed))
        changed = -1;
    free(events);
    return changed;
}

static void take_times(struct lane_stats lane)
{
    for (int64_t i = 0; i < lane.count; i++) {
        struct sp_stats_row row = lane.current[i];
        row.lane = lane.stored[i].lane;
        row.path = lane.stored[i].path;
        lane.stored[i] = row;
    }
}

static bool amend_lanes(const struct amendment *amendment, struct lane_stats all,
                        const struct sp_rank_row *row, int64_t end_ns)
{
    bool has_events = row->rows[SP_TABLE_EVENTS].count > 0;
    if (has_events && amendment->is_compressed && !amendment->is_large)
        return false;
    bool keeps_events = !has_events || amendment->is_compressed;
    int64_t changed = 0;
    for (int64_t first = 0, next = 0; !keeps_events && first < all.count; first = next) {
        while (next < all.count && all.stored[next].lane == all.stored[first].lane)
            next++;
        struct lane_stats lane = {all.stored + first, all.current + first, next - first};
        int64_t count = amend_events(amendment->file, lane, row->end_ns, end_ns);
        if (count < 0)
            return false;
        if (count == 0 && row->dropped_events > 0)
            take_times(lane);
        changed += count;
    }
    if (keeps_events)
        take_times(all);
    /* A whole timeline has at least the root's event. */
    return keeps_events || changed > 0 || row->dropped_events > 0;
}

/* Fails if a call has been added. */
static bool amend_stats(const struct amendment *amendment, const struct sp_numbered_rank *numbered,
                        const struct sp_rank_row *row, int64_t end_ns)
{
    struct rows rows;
    struct sp_span span = row->rows[SP_TABLE_STATS];
    bool is_done = load_rows(&rows, amendment->file, numbered, SP_TABLE_STATS, span);
    struct lane_stats all = {(void *)rows.stored.data, (const void *)rows.current.data, span.count};
    for (int64_t i = 0; is_done && i < all.count; i++)
        is_done = all.stored[i].calls == all.current[i].calls &&
                  all.stored[i].open_calls == all.current[i].open_calls;
    if (is_done && end_ns > row->end_ns)
        is_done = amend_lanes(amendment, all, row, end_ns) &&
                  transfer(amendment->file, WRITE, SP_TABLE_STATS, span, all.stored);
    clear_rows(&rows);
    return is_done;
}

/* Whether the rank has rows that change, or come about, without any new call. */
static bool has_other_rows(const struct amendment *amendment, const struct sp_rank *rank)
{
    bool has_others = rank->site_count || rank->line_count || rank->tables;
    for (size_t i = 0; i < rank->lane_count; i++)
        has_others |= rank->lanes[i].activity != NULL;
    for (size_t i = 0; i < rank->note_count; i++)
        has_others |= sp_intern_find(&amendment->notes, rank->notes[i], strlen(rank->notes[i])) < 0;
    return has_others;
}

static bool extend_wall_time(struct amendment *amendment, int64_t end_ns)
{
    struct sp_existing *existing = &amendment->existing;
    if (end_ns <= existing->end_ns - existing->start_ns)
        return true;
    existing->end_ns = existing->start_ns + end_ns;
    hid_t group = H5Gopen2(amendment->file, "metadata", H5P_DEFAULT);
    hid_t attribute = H5Aopen(group, "wall_time_ns", H5P_DEFAULT);
    herr_t status = H5Awrite(attribute, H5T_NATIVE_INT64, &end_ns);
    sp_h5_release(attribute);
    sp_h5_release(group);
    return status >= 0 && H5Fflush(amendment->file, H5F_SCOPE_LOCAL) >= 0;
}

/* Changes the other tables, and `row` for the caller to write. */
static bool amend_ending(struct amendment *amendment, const struct sp_numbered_rank *numbered,
                         struct sp_rank_row *row)
{
    const struct sp_rank *rank = numbered->rank;
    /* The rank's start stays, though its clock has since been measured over a longer time. */
    int64_t end_ns = row->start_ns + rank->end_ns - rank->start_ns;
    bool has_ended_since = rank->exit_status >= 0 || end_ns > row->end_ns + 1000000;
    if (!has_ended_since || end_ns < row->end_ns)
        end_ns = row->end_ns;
    if (rank->status != SP_RANK_FINISHED || rank->damaged || has_other_rows(amendment, rank) ||
        !amend_stats(amendment, numbered, row, row->exit_status >= 0 ? row->end_ns : end_ns))
        return false;
    row->end_ns = row->exit_status >= 0 ? row->end_ns : end_ns;
    row->cpu_time_ns = rank->cpu_time_ns;
    row->peak_rss_bytes = rank->peak_rss_bytes;
    row->main_cpu_ns = rank->main_cpu_ns;
    row->cpu_wait_ns = rank->cpu_wait_ns;
    row->off_ns = rank->off_ns;
    row->clock_error_ns = rank->clock_error_ns;
    row->unmatched_ends = (int64_t)rank->unmatched_ends;
    row->overflow_calls = (int64_t)rank->overflow_calls;
    return amend_values(amendment->file, numbered, SP_TABLE_COUNTERS,
                        row->rows[SP_TABLE_COUNTERS]) &&
           amend_values(amendment->file, numbered, SP_TABLE_METRICS, row->rows[SP_TABLE_METRICS]) &&
           extend_wall_time(amendment, row->end_ns);
}

static bool amend_rank(struct amendment *amendment, int number)
{
    struct sp_numbered_rank numbered = {0};
    struct sp_catalog catalog = {0};
    struct sp_error ignored;
    struct sp_rank_row row = {0};
    struct sp_span span = {number, 1};
    bool is_done = false;
    if (sp_numbered_rank_load(&numbered, &catalog, &amendment->without_events, number, &ignored) ==
            0 &&
        transfer(amendment->file, READ, SP_TABLE_RANK_INFO, span, &row)) {
        sp_survey_rank(amendment->outcome, numbered.rank, amendment->request);
        is_done = !catalog.failed && amend_ending(amendment, &numbered, &row);
        if (numbered.rank->exit_status != -1)
            row.exit_status = numbered.rank->exit_status;
        is_done &= transfer(amendment->file, WRITE, SP_TABLE_RANK_INFO, span, &row);
    }
    sp_numbered_rank_clear(&numbered);
    sp_catalog_clear(&catalog);
    return is_done;
}

/* A note that cannot be read counts as new. */
static void read_notes(struct amendment *amendment)
{
    hid_t dataset = H5Dopen2(amendment->file, sp_tables[SP_TABLE_NOTES].name, H5P_DEFAULT);
    hid_t type = sp_h5_row_type(&sp_tables[SP_TABLE_NOTES]);
    int64_t count = sp_h5_row_count(dataset);
    struct sp_note_row *rows = count > 0 ? calloc((size_t)count, sizeof *rows) : NULL;
    if (rows && sp_h5_read(dataset, type, (struct sp_span){0, count}, rows) == 0) {
        for (const struct sp_note_row *row = rows; row < rows + count; row++) {
            if (row->text)
                sp_intern_add(&amendment->notes, row->text, strlen(row->text));
            H5free_memory((void *)row->text);
        }
    }
    free(rows);
    sp_h5_release(type);
    sp_h5_release(dataset);
}

static bool is_compressed(hid_t file)
{
    hid_t dataset = H5Dopen2(file, sp_tables[SP_TABLE_EVENTS].name, H5P_DEFAULT);
    hid_t creation = H5Dget_create_plist(dataset);
    bool is_plain = H5Pget_layout(creation) == H5D_CONTIGUOUS;
    sp_h5_release(creation);
    sp_h5_release(dataset);
    return !is_plain;
}

/* The rank that failed first comes first, since its launcher is about to kill the job. */
static bool amend_ranks(struct amendment *amendment)
{
    const struct sp_run_folder *folder = amendment->request->folder;
    int first = sp_first_failed_rank(folder);
    read_notes(amendment);
    amendment->is_compressed = is_compressed(amendment->file);
    bool is_done = true;
    for (int64_t i = 0; i < folder->rank_count; i++)
        is_done &= amend_rank(amendment, (int)((first + i) % folder->rank_count));
    sp_intern_clear(&amendment->notes);
    return is_done;
}

static int amend(void *context)
{
    struct amendment *amendment = context;
    const struct sp_run_folder *folder = amendment->request->folder;
    struct sp_existing *existing = &amendment->existing;
    char *path = amendment->outcome->file;
    if (!sp_find_profile(path, existing, folder->options.output, folder->id, folder->created_ns) ||
        (amendment->file = sp_h5_open(path, H5F_ACC_RDWR)) < 0)
        return -1;
    /* Another run may have taken the name in between. */
    bool is_done = sp_existing_read(existing, amendment->file) &&
                   sp_existing_is_of(existing, folder->id, folder->created_ns) &&
                   amend_ranks(amendment);
    return H5Fclose(amendment->file) >= 0 && is_done ? 0 : -1;
}

bool sp_amend_profile(const struct sp_write_request *request, bool is_large,
                      struct sp_write_outcome *outcome)
{
    struct amendment amendment = {.request = request,
                                  .outcome = outcome,
                                  .without_events = *request->folder,
                                  .is_large = is_large};
    amendment.without_events.options.aggregation_mode = true;
    *outcome = (struct sp_write_outcome){0};
    return sp_h5_quietly(amend, &amendment) == 0;
}
