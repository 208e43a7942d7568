#include "runtime/placement/siblings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/placement/affinity.h"

static enum sp_relation relation_to(hwloc_const_bitmap_t ours, hwloc_const_bitmap_t theirs)
{
    if (!hwloc_bitmap_intersects(ours, theirs))
        return SP_APART;
    return hwloc_bitmap_isincluded(theirs, ours) ? SP_INSIDE : SP_CROSSING;
}

/* From the environment that the process was started with; -1 if it has none. */
static int local_rank_of(pid_t pid, const char *variable)
{
    char path[PATH_MAX];
    sp_path(path, "/proc/%d/environ", (int)pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    char *entry = NULL;
    size_t capacity = 0;
    size_t length = strlen(variable);
    long rank = -1;
    while (rank < 0 && getdelim(&entry, &capacity, '\0', file) > 0)
        if (strncmp(entry, variable, length) == 0 && entry[length] == '=')
            rank = strtol(entry + length + 1, NULL, 10);
    free(entry);
    fclose(file);
    return rank <= INT_MAX ? (int)rank : -1;
}

pid_t sp_siblings_parent(pid_t pid)
{
    char text[SP_STAT_SIZE];
    sp_process_read(pid, "stat", text, sizeof text);
    return (pid_t)strtol(sp_stat_field(text, SP_STAT_PARENT), NULL, 10);
}

pid_t sp_siblings_daemon(const char *variable)
{
    pid_t pid = getppid();
    while (pid > 0 && local_rank_of(pid, variable) >= 0)
        pid = sp_siblings_parent(pid);
    return pid;
}

struct observation {
    const struct sp_sibling_search *search;
    struct sp_sibling *siblings;
    struct sp_sibling *current;
    hwloc_bitmap_t cpus; /* scratch */
    bool has_newcomer;   /* a child of the daemon that is no rank yet */
    bool has_changed;
};

static void identify(pid_t child, void *context)
{
    struct observation *observation = context;
    int count = observation->search->job->local_size;
    for (int rank = 0; rank < count; rank++)
        if (observation->siblings[rank].pid == child)
            return;
    int rank = local_rank_of(child, observation->search->variable);
    if (rank >= 0 && rank < count)
        observation->siblings[rank].pid = child;
    else
        observation->has_newcomer = true;
}

static bool is_settled(const struct sp_sibling_search *search, enum sp_relation relation)
{
    return relation == SP_APART || (relation == SP_INSIDE && !search->until_apart);
}

/* A wrapper script keeps its wide binding while its child has the rank's, so the narrowest
 * binding among a rank's processes counts. */
static void measure(pid_t pid, void *context)
{
    struct observation *observation = context;
    struct sp_sibling *sibling = observation->current;
    if (sp_affinity_get(pid, observation->cpus) < 0) {
        /* A rank that has ended has left our CPUs. */
        if (pid == sibling->pid && observation->search->until_apart)
            sibling->relation = SP_APART;
        return;
    }
    int cpu_count = hwloc_bitmap_weight(observation->cpus);
    if (sibling->relation == SP_UNSEEN || cpu_count < sibling->cpu_count) {
        sibling->relation = relation_to(observation->search->cpus, observation->cpus);
        sibling->cpu_count = cpu_count;
        observation->has_changed = true;
    }
    if (!is_settled(observation->search, sibling->relation))
        sp_process_visit_children(pid, measure, observation);
}

/* Returns whether another look could tell more. */
static bool look(struct observation *observation)
{
    const struct sp_sibling_search *search = observation->search;
    observation->has_newcomer = observation->has_changed = false;
    if (!sp_process_visit_children(search->daemon, identify, observation))
        return false;
    bool is_pending = false;
    for (int rank = 0; rank < search->job->local_size; rank++) {
        struct sp_sibling *sibling = observation->current = &observation->siblings[rank];
        if (rank == search->job->local_rank || is_settled(search, sibling->relation))
            continue;
        if (sibling->pid > 0)
            measure(sibling->pid, observation);
        /* Ranks start in order, so an earlier one that is not there has ended. */
        if (sibling->relation == SP_UNSEEN)
            is_pending |= rank > search->job->local_rank || observation->has_newcomer;
        else
            is_pending |= !is_settled(search, sibling->relation);
    }
    return is_pending;
}

void sp_siblings_observe(const struct sp_sibling_search *search, struct sp_sibling *siblings)
{
    enum { MAX_PAUSE_MS = 16 };
    struct observation observation = {search, siblings, .cpus = hwloc_bitmap_alloc()};
    int quiet_ms = 0;
    int pause_ms = 1;
    while (observation.cpus && look(&observation) && quiet_ms < search->patience_ms) {
        quiet_ms = observation.has_changed ? 0 : quiet_ms + pause_ms;
        sp_sleep_ms(pause_ms);
        pause_ms += pause_ms < MAX_PAUSE_MS;
    }
    hwloc_bitmap_free(observation.cpus);
}
