#include "runtime/run/rendezvous.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/times.h"
#include "runtime/plugins/mpi.h"
#include "runtime/run/marks.h"

enum verdict { UNDECIDED, COLLECTIVE, MERGE };

static const char *const verdict_names[] = {[COLLECTIVE] = "collective", [MERGE] = "merge"};

struct mark {
    char name[32];
};

static struct mark mark_for(const struct sp_rendezvous *rendezvous, const char *kind)
{
    struct mark mark;
    snprintf(mark.name, sizeof mark.name, "%s%d", kind, rendezvous->round);
    return mark;
}

void sp_rendezvous_announce(struct sp_rendezvous *rendezvous)
{
    for (rendezvous->round = 0;; rendezvous->round++) {
        struct mark ready = mark_for(rendezvous, SP_MARK_READY);
        if (sp_rank_mark(rendezvous->folder, rendezvous->rank, ready.name) == 0 || errno != EEXIST)
            return;
    }
}

static bool is_ready(const struct sp_rendezvous *rendezvous, int rank)
{
    return sp_rank_has_mark(rendezvous->folder, rank, mark_for(rendezvous, SP_MARK_READY).name);
}

static enum verdict read_verdict(const struct sp_rendezvous *rendezvous)
{
    char text[16];
    if (sp_run_read(rendezvous->folder, mark_for(rendezvous, SP_MARK_VERDICT).name, text,
                    sizeof text) < 0)
        return UNDECIDED;
    return strcmp(text, verdict_names[COLLECTIVE]) == 0 ? COLLECTIVE : MERGE;
}

/* Returns the verdict that holds, which may be another rank's. */
static enum verdict publish(const struct sp_rendezvous *rendezvous, enum verdict verdict)
{
    char path[PATH_MAX];
    sp_run_publish(rendezvous->folder, mark_for(rendezvous, SP_MARK_VERDICT).name,
                   verdict_names[verdict]);
    if (read_verdict(rendezvous) != UNDECIDED)
        return read_verdict(rendezvous);
    /* Nothing can be created here, but rank 0 must not count on this rank. */
    sp_rank_path(path, rendezvous->folder->shared, rendezvous->rank,
                 mark_for(rendezvous, SP_MARK_READY).name);
    unlink(path);
    return read_verdict(rendezvous) == COLLECTIVE ? COLLECTIVE : MERGE;
}

struct wait {
    int64_t start_ns;
    int64_t pause_us, longest_pause_us;
};

/* One file server hears all ranks ask, so they ask less often the more they are. */
static struct wait start_waiting(const struct sp_rendezvous *rendezvous)
{
    int64_t ranks = rendezvous->folder->rank_count;
    return (struct wait){.start_ns = sp_clock_ns(CLOCK_MONOTONIC),
                         .pause_us = 50 + 2 * ranks,
                         .longest_pause_us = 50000 + 10 * ranks};
}

static void pause_for(const struct sp_rendezvous *rendezvous, int64_t microseconds)
{
    int64_t end_ns = sp_clock_ns(CLOCK_MONOTONIC) + 1000 * microseconds;
    bool is_cut = rendezvous->progress && microseconds > SP_PROGRESS_PAUSE_US;
    do {
        if (rendezvous->progress)
            rendezvous->progress();
        usleep(is_cut ? SP_PROGRESS_PAUSE_US : (useconds_t)microseconds);
    } while (is_cut && sp_clock_ns(CLOCK_MONOTONIC) < end_ns);
}

/* Pauses, ever longer, and returns the milliseconds so far. */
static long keep_waiting(const struct sp_rendezvous *rendezvous, struct wait *wait)
{
    pause_for(rendezvous, wait->pause_us);
    if (wait->pause_us < wait->longest_pause_us)
        wait->pause_us += wait->pause_us / 8;
    return (sp_clock_ns(CLOCK_MONOTONIC) - wait->start_ns) / 1000000;
}

static bool is_in_vain(struct sp_rendezvous *rendezvous, int rank, long waited_ms)
{
    enum sp_rank_presence presence = sp_rank_presence(rendezvous->folder, rank);
    if (presence == SP_RANK_ABSENT && waited_ms > rendezvous->grace_ms)
        return rendezvous->met_absence = true;
    return presence == SP_RANK_LEFT || waited_ms > rendezvous->patience_ms;
}

/* A rank that is ready looks for others in turn, and publishes the verdict if it gives up. */
static bool gives_up_on(struct sp_rendezvous *rendezvous, int rank, long waited_ms)
{
    if (is_ready(rendezvous, rank))
        return waited_ms > rendezvous->patience_ms + 30000L + rendezvous->folder->rank_count;
    return is_in_vain(rendezvous, rank, waited_ms) && !is_ready(rendezvous, rank);
}

static int first_child(int rank)
{
    return rank * SP_MARKS_FAN_OUT + 1;
}

static bool has_children(const struct sp_rendezvous *rendezvous, int rank)
{
    return first_child(rank) < rendezvous->folder->rank_count;
}

/* Whether the rank and all below it in the tree are ready. */
static bool has_gathered(const struct sp_rendezvous *rendezvous, int rank)
{
    const char *kind = has_children(rendezvous, rank) ? SP_MARK_GATHERED : SP_MARK_READY;
    return sp_rank_has_mark(rendezvous->folder, rank, mark_for(rendezvous, kind).name);
}

static bool gather(struct sp_rendezvous *rendezvous)
{
    struct wait wait = start_waiting(rendezvous);
    int first = first_child(rendezvous->rank);
    for (int rank = first; rank < first + SP_MARKS_FAN_OUT && rank < rendezvous->folder->rank_count;
         rank++)
        while (!has_gathered(rendezvous, rank))
            if (read_verdict(rendezvous) != UNDECIDED ||
                gives_up_on(rendezvous, rank, keep_waiting(rendezvous, &wait)))
                return false;
    return rendezvous->rank == 0 || !has_children(rendezvous, rendezvous->rank) ||
           sp_rank_mark(rendezvous->folder, rendezvous->rank,
                        mark_for(rendezvous, SP_MARK_GATHERED).name) == 0;
}

static enum verdict follow(struct sp_rendezvous *rendezvous)
{
    struct wait wait = start_waiting(rendezvous);
    enum verdict verdict;
    while ((verdict = read_verdict(rendezvous)) == UNDECIDED)
        if (gives_up_on(rendezvous, 0, keep_waiting(rendezvous, &wait)))
            return publish(rendezvous, MERGE);
    return verdict;
}

bool sp_rendezvous_decide(struct sp_rendezvous *rendezvous)
{
    if (!is_ready(rendezvous, rendezvous->rank) || !gather(rendezvous))
        return publish(rendezvous, MERGE) == COLLECTIVE;
    return (rendezvous->rank == 0 ? publish(rendezvous, COLLECTIVE) : follow(rendezvous)) ==
           COLLECTIVE;
}

void sp_rendezvous_decline(struct sp_rendezvous *rendezvous)
{
    publish(rendezvous, MERGE);
}

void sp_rendezvous_skip(struct sp_rendezvous *rendezvous)
{
    for (rendezvous->round = 0; is_ready(rendezvous, rendezvous->rank);)
        rendezvous->round++;
    sp_rendezvous_decline(rendezvous);
    if (read_verdict(rendezvous) == MERGE)
        sp_rendezvous_announce(rendezvous);
}
