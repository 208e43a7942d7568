#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/writer/scripted_write.h"

#define MS INT64_C(1000000)

static const struct sp_counter counters[] = {{"FLOPS", "F", false}, {"BYTES", "B", true}};
static const struct sp_metric metrics[] = {{"DP [MFLOP/s]", "F/time/1e6", true},
                                           {"Memory [MB/s]", "B/time/1e6", true},
                                           {"Hidden", "F", false}};
static const struct sp_counter_set flops = {"FLOPS", "papi", counters, metrics, NULL, 2, 3, 0};
static const struct sp_counter_set events = {"EVENTS", "papi", counters, NULL, NULL, 1, 0, 0};

static void assert_shows(const struct bench *bench, const char *text)
{
    if (!strstr(sp_buffer_text(&bench->summary), text))
        fail_msg("expected:\n%s\nin:\n%s", text, sp_buffer_text(&bench->summary));
}

static void solver(struct sp_rank *rank)
{
    int64_t share = rank->rank + 1;
    rank->cpu_time_ns = 500 * MS;
    rank->peak_rss_bytes = (rank->rank == 1 ? 64 : 32) << 20;
    struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
    lane->counters = &flops;
    script_path(lane, -1, SP_ROOT_REGION, 1, 1000 * MS);
    if (rank->rank == 0)
        script_path(lane, 0, "行列", 1, 2 * MS);
    struct sp_path *solve = script_path(lane, 0, "solve", 500, 100 * MS * share);
    script_counts(lane, solve, (double[]){1e6 * (double)share, rank->rank == 0 ? 9e6 : NAN});
}

static void times_and_metrics_are_reduced_over_ranks(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(bench_write(bench, 3, solver), 0);
    /* 6 MFLOP and one socket's 9 MB, in the 0.3 s of the slowest rank. */
    char expected[PATH_MAX + 1024];
    snprintf(
        expected, sizeof expected,
        "scope-profiler: ./app --fast\n"
        "  3 ranks on 1 node, wall time 1.00 s, CPU time 1.50 s, peak RSS 64.0 MiB (rank 1)\n"
        "  Widest spread: rank 2 spends 300 ms in solve itself; the mean is 200 ms.\n"
        "  For a diagnosis, see scope-profiler inspect.\n"
        "\n"
        "                                           mean      max  slowest         DP  Memory\n"
        "  region                  calls  ranks     time     time     rank  [MFLOP/s]  [MB/s]\n"
        "  scope_profiler.session      3      3   1.00 s   1.00 s        0          -       -\n"
        "    solve                 1,500      3   200 ms   300 ms        2         20      30\n"
        "    行列                      1      1  2.00 ms  2.00 ms        0          -       -\n"
        "\n"
        "  Group FLOPS (papi), from counts summed over the ranks that measured it\n"
        "\n"
        "scope-profiler: wrote %s\n",
        bench->folder.options.output);
    assert_string_equal(bench->summary.data, expected);
}

static void threads_and_groups(struct sp_rank *rank)
{
    for (int i = 0; i < 3; i++) {
        struct sp_rank_lane *lane = script_lane(rank, i == 0 ? SP_LANE_MAIN : SP_LANE_THREAD);
        lane->counters = rank->rank == 0 ? &flops : &events;
        script_counts(lane, script_path(lane, -1, "both", 1, 1000 * MS), (double[]){5e6, NAN});
        if (i > 0)
            script_counts(lane, script_path(lane, -1, "work", 1, 500 * MS), (double[]){1e6, NAN});
    }
}

static void scopes_and_groups_stay_apart(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(bench_write(bench, 2, threads_and_groups), 0);
    assert_shows(bench, "  both        6      2  3.00 s  3.00 s        0\n");
    assert_shows(bench, "  both            5       -\n"
                        "  work            4       -  *\n");
    assert_shows(bench, "  region      FLOPS\n"
                        "  both    5,000,000\n"
                        "  work    2,000,000  *\n");
}

static void two_programs(struct sp_rank *rank)
{
    for (int i = 0; i < 2; i++) {
        struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
        lane->counters = &flops;
        script_counts(lane, script_path(lane, -1, "root", 1, 1000 * MS), (double[]){7e6, NAN});
    }
}

static void programs_in_sequence_add_their_times(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(bench_write(bench, 2, two_programs), 0);
    assert_shows(bench, "  root        4      2  2.00 s  2.00 s        0         14       -\n");
}

static void open_since(struct sp_path *path, int64_t instant_ns)
{
    path->open = true;
    path->open_since_ns = instant_ns;
}

static void troubled(struct sp_rank *rank)
{
    if (rank->rank == 3) {
        rank->status = SP_RANK_MISSING;
        return;
    }
    struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
    rank->status = SP_RANK_UNFINISHED;
    rank->end_ns = SCRIPT_START_NS + 100 * MS * (rank->rank + 1);
    rank->dropped_events = rank->rank < 2 ? 600 : 0;
    rank->unmatched_ends = rank->rank == 4;
    open_since(script_path(lane, -1, "root", 0, 0), SCRIPT_START_NS);
    open_since(script_path(lane, 0, rank->rank == 1 ? "stuck\n" : "MPI_Barrier", 0, 0),
               SCRIPT_START_NS + 200 * MS);
    script_note(rank, "no counts: this CPU is unknown");
}

static void like_ranks_share_a_remark(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(bench_write(bench, 6, troubled), 0);
    /* Ranks 2, 4 and 5 were last heard from 100, 300 and 400 ms into the call. */
    assert_shows(bench, "    MPI_Barrier      0      4  267 ms  400 ms        5  4 open\n"
                        "    stuck\\x0a        0      1       -       -        -  1 open\n");
    assert_shows(bench,
                 "  ranks 0,2,4-5: unfinished, inside root > MPI_Barrier; last heard from 100 ms "
                 "to 600 ms after the start\n"
                 "  rank 1: unfinished, inside root > stuck\\x0a; last heard from 200 ms after "
                 "the start\n"
                 "  rank 3: missing from the profile\n"
                 "  ranks 0-1: 1,200 events dropped from the timeline, but counted in the "
                 "statistics\n"
                 "  rank 4: 1 unmatched end of a region\n"
                 "  ranks 0-2,4-5: no counts: this CPU is unknown\n");
}

static void deep_and_wide(struct sp_rank *rank)
{
    struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
    for (int depth = 0; depth < 65536; depth++)
        script_path(lane, depth - 1, "again", 1, 1000 * MS);
    for (int i = 1; i <= 100; i++) {
        char name[16];
        snprintf(name, sizeof name, "leaf%d", i);
        script_path(lane, 0, name, 1, i * MS);
    }
}

static void only_the_longest_paths_are_shown(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(bench_write(bench, 1, deep_and_wide), 0);
    /* Twelve levels leave 28 of the 40 rows. */
    assert_shows(bench, "    leaf73 ");
    assert_null(strstr(bench->summary.data, "leaf72 "));
    assert_shows(bench, "... and 65,596 shorter or deeper call paths\n");
}

/* Each rank has one call of each phase in which it has a time. */
static struct play {
    struct phase {
        const char *name; /* a call of MPI if it starts with "MPI_" */
        int64_t ms[4];
        int32_t parent; /* 0 is the root, and then the rank's phases count from 1 */
    } phases[4];
    int64_t run_ms; /* after half a second of start-up */
    bool is_killed; /* inside the last phase */
} play;

static void played(struct sp_rank *rank)
{
    rank->status = play.is_killed ? SP_RANK_UNFINISHED : SP_RANK_FINISHED;
    rank->startup_ns = 500 * MS;
    rank->end_ns = SCRIPT_START_NS + rank->startup_ns + play.run_ms * MS;
    struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
    struct sp_path *path = script_path(lane, -1, SP_ROOT_REGION, 1, (500 + play.run_ms) * MS);
    for (const struct phase *phase = play.phases; phase < play.phases + 4; phase++) {
        if (phase->ms[rank->rank] == 0)
            continue;
        path = script_path(lane, phase->parent, phase->name, 1, phase->ms[rank->rank] * MS);
        if (strncmp(phase->name, "MPI_", 4) == 0) {
            ((struct sp_region_info *)path->region)->tags = "mpi";
            ((struct sp_region_info *)path->region)->category = "mpi";
        }
    }
    if (play.is_killed) {
        open_since(path, rank->end_ns - path->total_ns);
        path->calls = 0;
        path->total_ns = 0;
    }
}

/* `expected` is all between the line of the ranks and the pointer to inspect. */
static void assert_facts(struct bench *bench, struct play next, const char *expected)
{
    char lines[512];
    play = next;
    remove(bench->folder.options.output);
    assert_int_equal(bench_write(bench, 4, played), 0);
    snprintf(lines, sizeof lines, "s\n%s  For a diagnosis", expected);
    assert_shows(bench, lines);
}

static void the_widest_spread_is_in_work_and_not_in_mpi(void **state)
{
    assert_facts(*state,
                 (struct play){{{"precond", {100, 400, 400, 100}, 0},
                                {"MPI_Allreduce", {700, 1, 1, 1}, 0},
                                {"matvec", {0, 399, 399, 699}, 0}},
                               .run_ms = 800},
                 "  MPI calls take 22% of the time after start-up.\n"
                 "  Widest spread: rank 3 spends 699 ms in matvec itself; the mean is 499 ms.\n");
}

static void a_region_has_its_own_time_once_at_every_depth(void **state)
{
    assert_facts(*state,
                 (struct play){{{"solve", {600, 600, 600, 600}, 0},
                                {"descend", {200, 200, 500, 200}, 1},
                                {"descend", {100, 100, 300, 100}, 2},
                                {SP_AWAIT_REGION, {50, 50, 250, 50}, 3}},
                               .run_ms = 600},
                 "  Widest spread: rank 2 spends 500 ms in descend itself; the mean is 275 ms.\n");
}

static void the_spread_outside_regions_leaves_out_the_start_up(void **state)
{
    assert_facts(*state, (struct play){{{"MPI_Barrier", {300, 1, 1, 300}, 0}}, .run_ms = 401},
                 "  MPI calls take 38% of the time after start-up.\n"
                 "  Widest spread: rank 1 spends 400 ms outside any region; the mean is 250 ms.\n");
}

static void an_open_call_lasts_until_its_rank_was_last_heard_from(void **state)
{
    assert_facts(*state,
                 (struct play){
                     {{"MPI_Barrier", {300, 300, 1, 300}, 0}, {"restart", {100, 100, 399, 101}, 0}},
                     .run_ms = 401,
                     .is_killed = true},
                 "  Widest spread: rank 2 spends 399 ms in restart itself; the mean is 175 ms.\n");
}

static void ranks_that_are_alike_have_no_spread(void **state)
{
    assert_facts(*state, (struct play){{{"solve", {100, 100, 100, 100}, 0}}, .run_ms = 400}, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(times_and_metrics_are_reduced_over_ranks),
        BENCH_TEST(scopes_and_groups_stay_apart),
        BENCH_TEST(programs_in_sequence_add_their_times),
        BENCH_TEST(like_ranks_share_a_remark),
        BENCH_TEST(the_widest_spread_is_in_work_and_not_in_mpi),
        BENCH_TEST(a_region_has_its_own_time_once_at_every_depth),
        BENCH_TEST(the_spread_outside_regions_leaves_out_the_start_up),
        BENCH_TEST(an_open_call_lasts_until_its_rank_was_last_heard_from),
        BENCH_TEST(ranks_that_are_alike_have_no_spread),
        BENCH_TEST(only_the_longest_paths_are_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
