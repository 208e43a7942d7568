#include "mpi/writer/summary/remarks.h"

#include <stdio.h>
#include <string.h>

#include "mpi/writer/summary/format.h"
#include "mpi/writer/text.h"

enum { MAX_REMARKS = 10, MAX_RANGES = 6, MAX_PLACES = 4, MAX_LEVELS = 6, NAME_WIDTH = 40 };

/* The ranks to which one text applies. They are added in order. */
struct remark {
    struct {
        int first, last;
    } ranges[MAX_RANGES];
    int range_count, rank_count, listed_count, last_rank;
    int64_t sum, least, most; /* of a number that each rank brings */
};

struct remarks {
    struct sp_intern texts;
    struct remark shown[MAX_REMARKS];
};

static void add_rank(struct remark *remark, int rank, int64_t number)
{
    if (remark->rank_count > 0 && rank == remark->last_rank)
        return;
    int count = remark->range_count;
    if (count > 0 && remark->ranges[count - 1].last == rank - 1) {
        remark->ranges[count - 1].last = rank;
        remark->listed_count++;
    } else if (count < MAX_RANGES) {
        remark->ranges[count].first = remark->ranges[count].last = rank;
        remark->range_count++;
        remark->listed_count++;
    }
    if (remark->rank_count == 0 || number < remark->least)
        remark->least = number;
    if (remark->rank_count == 0 || number > remark->most)
        remark->most = number;
    remark->sum += number;
    remark->last_rank = rank;
    remark->rank_count++;
}

static void add_remark(struct remarks *remarks, const char *text, int rank, int64_t number)
{
    int32_t index = sp_intern_add(&remarks->texts, text, strlen(text));
    if (index >= 0 && index < MAX_REMARKS)
        add_rank(&remarks->shown[index], rank, number);
}

static void print_ranks(struct sp_buffer *out, const struct remark *remark)
{
    sp_buffer_print(out, "  rank%s ", sp_plural(remark->rank_count));
    for (int i = 0; i < remark->range_count; i++) {
        sp_buffer_print(out, "%s%d", i > 0 ? "," : "", remark->ranges[i].first);
        if (remark->ranges[i].last > remark->ranges[i].first)
            sp_buffer_print(out, "-%d", remark->ranges[i].last);
    }
    if (remark->rank_count > remark->listed_count)
        sp_buffer_print(out, " and %d more", remark->rank_count - remark->listed_count);
    sp_buffer_print(out, ": ");
}

static void print_last_heard(struct sp_buffer *out, const struct remark *remark)
{
    struct sp_word least = sp_format_time((double)remark->least);
    struct sp_word most = sp_format_time((double)remark->most);
    if (remark->least < 0)
        return;
    sp_buffer_print(out, "; last heard from %s", least.text);
    if (strcmp(least.text, most.text) != 0)
        sp_buffer_print(out, " to %s", most.text);
    sp_buffer_print(out, " after the start");
}

/* Frees the remarks. `kind` names them in the plural. */
static void print_remarks(struct sp_buffer *out, struct remarks *remarks, const char *kind,
                          void (*print_ending)(struct sp_buffer *, const struct remark *))
{
    int count = (int)remarks->texts.count;
    for (int i = 0; i < count && i < MAX_REMARKS; i++) {
        print_ranks(out, &remarks->shown[i]);
        sp_text_put_printable(out, sp_intern_key(&remarks->texts, i, NULL), 1200);
        if (print_ending)
            print_ending(out, &remarks->shown[i]);
        sp_buffer_print(out, "\n");
    }
    if (count > MAX_REMARKS)
        sp_buffer_print(out, "  ... and %d more %s\n", count - MAX_REMARKS, kind);
    sp_intern_clear(&remarks->texts);
}

/* The innermost levels of a path, as "a > b > c". */
static void print_path(struct sp_buffer *out, const struct sp_index *index, int32_t path)
{
    const struct sp_path_key *paths = sp_index_rows(index, SP_TABLE_PATHS);
    const struct sp_region_info *regions = sp_index_rows(index, SP_TABLE_REGIONS);
    const char *names[MAX_LEVELS];
    int count = 0;
    for (; path >= 0 && count < MAX_LEVELS; path = paths[path].parent)
        names[count++] = regions[paths[path].region].name;
    if (path >= 0)
        sp_buffer_print(out, "... > ");
    while (count-- > 0) {
        sp_text_put_printable(out, names[count], NAME_WIDTH);
        sp_buffer_print(out, "%s", count > 0 ? " > " : "");
    }
}

/* Lanes in the same place are named once. */
static void print_places(struct sp_buffer *out, const struct sp_index *index,
                         const struct sp_lane_row *lanes, size_t lane_count)
{
    int32_t places[MAX_PLACES];
    int count = 0;
    for (size_t i = 0; i < lane_count; i++) {
        int32_t place = lanes[i].innermost_open;
        bool skip = place < 0;
        for (int known = 0; known < count; known++)
            skip |= places[known] == place;
        if (skip)
            continue;
        if (count == MAX_PLACES) {
            sp_buffer_print(out, ", and more");
            return;
        }
        sp_buffer_print(out, "%s", count == 0 ? ", inside " : ", and ");
        print_path(out, index, place);
        places[count++] = place;
    }
}

/* Then the order of the ranks' lines must not suggest that the first one is at fault. */
static bool has_only_unexplained_stops(const struct sp_index *index)
{
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    for (size_t rank = 0; rank < sp_index_count(index, SP_TABLE_RANK_INFO); rank++)
        if (ranks[rank].state != SP_RANK_UNFINISHED || ranks[rank].exit_status > 0)
            return false;
    return true;
}

static void print_unfinished(struct sp_buffer *out, const struct sp_index *index)
{
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    const struct sp_lane_row *lanes = sp_index_rows(index, SP_TABLE_LANES);
    size_t lane_count = sp_index_count(index, SP_TABLE_LANES);
    struct remarks remarks = {0};
    size_t next_lane = 0;
    for (int rank = 0; rank < (int)sp_index_count(index, SP_TABLE_RANK_INFO); rank++) {
        size_t first_lane = next_lane;
        while (next_lane < lane_count && lanes[next_lane].rank == rank)
            next_lane++;
        if (ranks[rank].state != SP_RANK_UNFINISHED)
            continue;
        struct sp_buffer text = {0};
        sp_buffer_print(&text, "unfinished");
        if (next_lane > first_lane)
            print_places(&text, index, &lanes[first_lane], next_lane - first_lane);
        add_remark(&remarks, sp_buffer_text(&text), rank, ranks[rank].end_ns);
        sp_buffer_clear(&text);
    }
    if (remarks.texts.count > 1 && has_only_unexplained_stops(index))
        sp_buffer_print(out, "  All ranks stopped before their end, in these places:\n");
    print_remarks(out, &remarks, "places where ranks stopped", print_last_heard);
}

static void print_states(struct sp_buffer *out, const struct sp_index *index)
{
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    struct remarks remarks = {0};
    for (int rank = 0; rank < (int)sp_index_count(index, SP_TABLE_RANK_INFO); rank++) {
        char text[40];
        if (ranks[rank].state == SP_RANK_MISSING) {
            add_remark(&remarks, "missing from the profile", rank, 0);
        } else if (ranks[rank].exit_status > 0) {
            snprintf(text, sizeof text, "exit status %d", ranks[rank].exit_status);
            add_remark(&remarks, text, rank, 0);
        } else if (ranks[rank].exit_status == -2) {
            add_remark(&remarks, "crashed or killed after MPI_Finalize", rank, 0);
        } else if (ranks[rank].signal > 0) {
            snprintf(text, sizeof text, "ended by signal %d", ranks[rank].signal);
            add_remark(&remarks, text, rank, 0);
        }
    }
    print_remarks(out, &remarks, "ways in which ranks ended", NULL);
}

/* Notes are in the order of ranks, so ask for ranks in order; `next` starts at 0. */
static bool is_at_default_size(const struct sp_index *index, int rank, size_t *next)
{
    const struct sp_note_row *notes = sp_index_rows(index, SP_TABLE_NOTES);
    bool found = false;
    for (; *next < sp_index_count(index, SP_TABLE_NOTES) && notes[*next].rank <= rank; ++*next)
        found |= notes[*next].rank == rank && strcmp(notes[*next].text, SP_NOTE_DEFAULT_SIZE) == 0;
    return found;
}

static void print_losses(struct sp_buffer *out, const struct sp_index *index)
{
    static const struct {
        size_t offset;
        const char *noun, *rest;
    } losses[] = {
        {offsetof(struct sp_rank_row, dropped_events), "event",
         "dropped from the timeline, but counted in the statistics"},
        {offsetof(struct sp_rank_row, unmatched_ends), "unmatched end", "of a region"},
        {offsetof(struct sp_rank_row, overflow_calls), "call",
         "past the limits on depth, paths or regions"},
    };
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    for (size_t i = 0; i < sizeof losses / sizeof *losses; i++) {
        struct remark remark = {0};
        size_t next_note = 0;
        bool is_timeline = losses[i].offset == offsetof(struct sp_rank_row, dropped_events);
        for (int rank = 0; rank < (int)sp_index_count(index, SP_TABLE_RANK_INFO); rank++) {
            int64_t count = *(const int64_t *)((const char *)&ranks[rank] + losses[i].offset);
            /* That is no loss, and the note says all. */
            bool is_normal = is_timeline && is_at_default_size(index, rank, &next_note);
            if (count > 0 && !is_normal)
                add_rank(&remark, rank, count);
        }
        if (remark.rank_count == 0)
            continue;
        print_ranks(out, &remark);
        sp_buffer_print(out, "%s %s%s %s\n", sp_format_count(remark.sum).text, losses[i].noun,
                        sp_plural(remark.sum), losses[i].rest);
    }
}

void sp_summary_remarks(struct sp_buffer *out, const struct sp_index *index)
{
    const struct sp_note_row *notes = sp_index_rows(index, SP_TABLE_NOTES);
    struct remarks remarks = {0};
    print_unfinished(out, index);
    print_states(out, index);
    print_losses(out, index);
    for (size_t i = 0; i < sp_index_count(index, SP_TABLE_NOTES); i++)
        add_remark(&remarks, notes[i].text, notes[i].rank, 0);
    print_remarks(out, &remarks, "notes, in the table /notes", NULL);
}
