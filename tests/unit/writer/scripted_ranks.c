#include "tests/unit/writer/scripted_ranks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/journal/loading.h"
#include "runtime/journal/programs.h"
#include "runtime/journal/tables.h"

enum { MAX_LANES = 4, MAX_PATHS = 70000, MAX_NOTES = 4 };

void (*script)(struct sp_rank *rank);
bool script_events_unreadable;

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

struct sp_rank_lane *script_lane(struct sp_rank *rank, enum sp_lane_kind kind)
{
    struct sp_rank_lane *lane = &rank->lanes[rank->lane_count++];
    *lane = (struct sp_rank_lane){.kind = kind,
                                  .paths = allocate(MAX_PATHS, sizeof *lane->paths),
                                  .root = kind == SP_LANE_MAIN ? 0 : -1,
                                  .counts_whole_rank = kind == SP_LANE_MAIN};
    return lane;
}

struct sp_path *script_path(struct sp_rank_lane *lane, int32_t parent, const char *name,
                            uint64_t calls, int64_t total_ns)
{
    size_t size = strlen(name) + 1;
    struct sp_region_info *region = allocate(1, sizeof *region + size);
    *region =
        (struct sp_region_info){memcpy(region + 1, name, size), "", "", -1, "", SP_CATEGORY_WORK};
    struct sp_path *path = &lane->paths[lane->path_count++];
    *path = (struct sp_path){parent, region, calls, total_ns, .counted_ns = total_ns};
    return path;
}

void script_counts(const struct sp_rank_lane *lane, struct sp_path *path, const double *counts)
{
    size_t count = lane->counters->counter_count;
    path->counts = memcpy(allocate(count, sizeof *counts), counts, count * sizeof *counts);
}

void script_note(struct sp_rank *rank, const char *text)
{
    rank->notes[rank->note_count++] = text;
}

struct sp_rank *sp_rank_load(const struct sp_run_folder *folder, int rank, enum sp_rank_parts parts,
                             struct sp_error *error)
{
    (void)folder, (void)parts, (void)error;
    static struct sp_property properties[] = {{"host", "node"}, {"command", "./app --fast"}};
    struct sp_rank *loaded = allocate(1, sizeof *loaded);
    *loaded = (struct sp_rank){.rank = rank,
                               .start_ns = SCRIPT_START_NS,
                               .end_ns = SCRIPT_START_NS + 1000000000,
                               .clock_error_ns = -1,
                               .cpu_time_ns = -1,
                               .peak_rss_bytes = -1,
                               .startup_ns = -1,
                               .main_cpu_ns = -1,
                               .cpu_wait_ns = -1,
                               .event_cost_ns = NAN,
                               .lanes = allocate(MAX_LANES, sizeof *loaded->lanes),
                               .properties = properties,
                               .property_count = sizeof properties / sizeof *properties,
                               .notes = allocate(MAX_NOTES, sizeof(char *))};
    script(loaded);
    return loaded;
}

/* Scripted ranks have no stacks, about which alone the writer adds notes. */
/* A scripted rank has no journals. */
struct sp_program *sp_programs_find(const struct sp_run_folder *folder, struct sp_rank *rank,
                                    bool has_left, size_t *count)
{
    (void)folder, (void)rank, (void)has_left;
    *count = 0;
    return NULL;
}

void sp_rank_add_note(struct sp_rank *rank, const char *text)
{
    (void)rank, (void)text;
    abort();
}

void sp_rank_destroy(struct sp_rank *rank)
{
    for (size_t i = 0; i < rank->lane_count; i++) {
        for (size_t path = 0; path < rank->lanes[i].path_count; path++) {
            free((void *)rank->lanes[i].paths[path].region);
            free((void *)rank->lanes[i].paths[path].counts);
        }
        free(rank->lanes[i].paths);
    }
    free(rank->lanes);
    free((void *)rank->notes);
    free(rank);
}

const char *sp_rank_property(const struct sp_rank *rank, const char *key)
{
    for (size_t i = 0; i < rank->property_count; i++)
        if (strcmp(rank->properties[i].key, key) == 0)
            return rank->properties[i].value;
    return "";
}

int sp_events_visit(const struct sp_rank_lane *lane, uint64_t count, sp_events_visitor *visitor,
                    void *context, struct sp_error *error)
{
    if (count > 0 && script_events_unreadable)
        return sp_fail(error, "scripted failure");
    struct sp_event *events = allocate(count + 1, sizeof *events);
    for (uint64_t i = 0; i < count; i++)
        events[i] =
            (struct sp_event){SCRIPT_START_NS + 10 * (int64_t)i, 7, (int32_t)lane->path_count - 1};
    int result = visitor(events, count, context);
    free(events);
    return result;
}

int sp_messages_visit(const struct sp_rank_lane *lane, uint64_t count, sp_message_visitor *visitor,
                      void *context, struct sp_error *error)
{
    (void)lane, (void)visitor, (void)context;
    return count == 0 ? 0 : sp_fail(error, "no script has messages");
}

void sp_rank_add_damage(struct sp_rank *rank, const char *text)
{
    rank->damaged = true;
    sp_rank_add_note(rank, text);
}

int sp_table_visit(const struct sp_rank *rank, const struct sp_table_description *table,
                   uint64_t count, sp_row_visitor *visitor, void *context, struct sp_error *error)
{
    (void)table, (void)count, (void)visitor, (void)context;
    return rank->tables ? sp_fail(error, "no script has tables of modules") : 0;
}
