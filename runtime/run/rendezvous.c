#include "runtime/run/meeting.h"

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

static struct mark mark_for(const struct sp_meeting *meeting, const char *kind)
{
    struct mark mark;
    snprintf(mark.name, sizeof mark.name, "%s-%d", kind, meeting->round);
    return mark;
}

void sp_meeting_announce(struct sp_meeting *meeting)
{
    meeting->round = 0;
    while (sp_rank_mark(meeting->folder, meeting->rank, mark_for(meeting, "ready").name) < 0 &&
           errno == EEXIST)
        meeting->round++;
}

static bool is_ready(const struct sp_meeting *meeting, int rank)
{
    return sp_rank_has_mark(meeting->folder, rank, mark_for(meeting, "ready").name);
}

static enum verdict read_verdict(const struct sp_meeting *meeting)
{
    char text[16];
    if (sp_run_read_word(meeting->folder, mark_for(meeting, "verdict").name, text, sizeof text) < 0)
        return UNDECIDED;
    return strcmp(text, verdict_names[COLLECTIVE]) == 0 ? COLLECTIVE : MERGE;
}

/* Returns the verdict that holds, which may be another rank's. */
static enum verdict publish(const struct sp_meeting *meeting, enum verdict verdict)
{
    char path[PATH_MAX];
    sp_run_publish_word(meeting->folder, mark_for(meeting, "verdict").name, verdict_names[verdict]);
    if (read_verdict(meeting) != UNDECIDED)
        return read_verdict(meeting);
    /* Nothing can be created here, but rank 0 must not count on this rank. */
    sp_rank_path(path, meeting->folder->shared, meeting->rank, mark_for(meeting, "ready").name);
    unlink(path);
    return read_verdict(meeting) == COLLECTIVE ? COLLECTIVE : MERGE;
}

struct wait {
    int64_t start_ns;
    int64_t pause_us, longest_pause_us;
};

/* One file server hears all ranks ask, so they ask less often the more they are. */
static struct wait start_waiting(const struct sp_meeting *meeting)
{
    int64_t ranks = meeting->folder->rank_count;
    return (struct wait){.start_ns = sp_clock_ns(CLOCK_MONOTONIC),
                         .pause_us = 50 + 2 * ranks,
                         .longest_pause_us = 50000 + 10 * ranks};
}

static void pause_for(const struct sp_meeting *meeting, int64_t microseconds)
{
    int64_t end_ns = sp_clock_ns(CLOCK_MONOTONIC) + 1000 * microseconds;
    bool is_cut = meeting->progress && microseconds > SP_PROGRESS_PAUSE_US;
    do {
        if (meeting->progress)
            meeting->progress();
        usleep(is_cut ? SP_PROGRESS_PAUSE_US : (useconds_t)microseconds);
    } while (is_cut && sp_clock_ns(CLOCK_MONOTONIC) < end_ns);
}

/* Pauses, ever longer, and returns the milliseconds so far. */
static long keep_waiting(const struct sp_meeting *meeting, struct wait *wait)
{
    pause_for(meeting, wait->pause_us);
    if (wait->pause_us < wait->longest_pause_us)
        wait->pause_us += wait->pause_us / 8;
    return (sp_clock_ns(CLOCK_MONOTONIC) - wait->start_ns) / 1000000;
}

static bool is_in_vain(struct sp_meeting *meeting, int rank, long waited_ms)
{
    enum sp_rank_presence presence = sp_rank_presence(meeting->folder, rank);
    if (presence == SP_RANK_ABSENT && waited_ms > meeting->grace_ms)
        return meeting->met_absence = true;
    return presence == SP_RANK_LEFT || waited_ms > meeting->patience_ms;
}

/* A rank that is ready looks for others in turn, and publishes the verdict if it gives up. */
static bool gives_up_on(struct sp_meeting *meeting, int rank, long waited_ms)
{
    if (is_ready(meeting, rank))
        return waited_ms > meeting->patience_ms + 30000L + meeting->folder->rank_count;
    return is_in_vain(meeting, rank, waited_ms) && !is_ready(meeting, rank);
}

static int first_child(int rank)
{
    return rank * SP_MARKS_FAN_OUT + 1;
}

static bool has_children(const struct sp_meeting *meeting, int rank)
{
    return first_child(rank) < meeting->folder->rank_count;
}

/* Whether the rank and all below it in the tree are ready. */
static bool has_gathered(const struct sp_meeting *meeting, int rank)
{
    const char *kind = has_children(meeting, rank) ? "gathered" : "ready";
    return sp_rank_has_mark(meeting->folder, rank, mark_for(meeting, kind).name);
}

static bool gather(struct sp_meeting *meeting)
{
    struct wait wait = start_waiting(meeting);
    int first = first_child(meeting->rank);
    for (int rank = first; rank < first + SP_MARKS_FAN_OUT && rank < meeting->folder->rank_count;
         rank++)
        while (!has_gathered(meeting, rank))
            if (read_verdict(meeting) != UNDECIDED ||
                gives_up_on(meeting, rank, keep_waiting(meeting, &wait)))
                return false;
    return meeting->rank == 0 || !has_children(meeting, meeting->rank) ||
           sp_rank_mark(meeting->folder, meeting->rank, mark_for(meeting, "gathered").name) == 0;
}

static enum verdict follow(struct sp_meeting *meeting)
{
    struct wait wait = start_waiting(meeting);
    enum verdict verdict;
    while ((verdict = read_verdict(meeting)) == UNDECIDED)
        if (gives_up_on(meeting, 0, keep_waiting(meeting, &wait)))
            return publish(meeting, MERGE);
    return verdict;
}

bool sp_meeting_decide(struct sp_meeting *meeting)
{
    if (!is_ready(meeting, meeting->rank) || !gather(meeting))
        return publish(meeting, MERGE) == COLLECTIVE;
    return (meeting->rank == 0 ? publish(meeting, COLLECTIVE) : follow(meeting)) == COLLECTIVE;
}

void sp_meeting_decline(struct sp_meeting *meeting)
{
    publish(meeting, MERGE);
}

void sp_meeting_skip(struct sp_meeting *meeting)
{
    for (meeting->round = 0; is_ready(meeting, meeting->rank);)
        meeting->round++;
    sp_meeting_decline(meeting);
    if (read_verdict(meeting) == MERGE)
        sp_meeting_announce(meeting);
}
