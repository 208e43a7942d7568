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
        "  Imbalance: rank 2 spends 300 ms in solve, the others 150 ms on average.\n"
        "  That costs 100 ms, 10%% of the run. See scope-profiler inspect.\n"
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
    script_path(lane, -1, "root", 0, 0)->open = true;
    script_path(lane, 0, rank->rank == 1 ? "stuck\n" : "MPI_Barrier", 0, 0)->open = true;
    script_note(rank, "no counts: this CPU is unknown");
}

static void like_ranks_share_a_remark(void **state)
{
    struct bench *bench = *state;
    assert_int_equal(bench_write(bench, 6, troubled), 0);
    assert_shows(bench, "    MPI_Barrier      0      4     -     -        -  4 open\n");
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

static struct scene {
    int64_t precond_ms[4];
    const char *waits_in; /* with the tag "mpi" if it starts with "MPI_" */
    int64_t longest_ms;   /* of the calls of precond on rank 2; 0 if they are all alike */
    int64_t imports_ms;   /* on rank 0, after MPI_Init */
    int64_t cpu_wait_ms[4];
    bool is_dead;
} scene;

/* Ten steps, after half a second of start-up. */
static void staged(struct sp_rank *rank)
{
    int64_t imports_ms = rank->rank == 0 ? scene.imports_ms : 0;
    int64_t precond_ms = scene.precond_ms[rank->rank];
    int64_t window_ms = scene.imports_ms + 200 + scene.precond_ms[2];
    rank->status = scene.is_dead ? SP_RANK_UNFINISHED : SP_RANK_FINISHED;
    rank->startup_ns = 500 * MS;
    rank->end_ns = SCRIPT_START_NS + rank->startup_ns + window_ms * MS;
    rank->cpu_wait_ns = scene.cpu_wait_ms[rank->rank] * MS;
    rank->main_cpu_ns = window_ms * MS - rank->cpu_wait_ns;
    struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
    struct sp_path *root = script_path(lane, -1, SP_ROOT_REGION, !scene.is_dead, 0);
    root->open = scene.is_dead;
    root->open_since_ns = SCRIPT_START_NS;
    script_path(lane, 0, "matvec", 10, 200 * MS)->max_ns = 20 * MS;
    script_path(lane, 0, "precond", 10, precond_ms * MS)->max_ns =
        rank->rank == 2 && scene.longest_ms ? scene.longest_ms * MS : precond_ms * MS / 10;
    int64_t waiting_ms = window_ms - 200 - precond_ms - imports_ms;
    struct sp_path *wait = script_path(lane, 0, scene.waits_in, 10, waiting_ms * MS);
    wait->max_ns = (scene.imports_ms - imports_ms + (scene.precond_ms[2] - precond_ms) / 10) * MS;
    if (strncmp(scene.waits_in, "MPI_", 4) == 0)
        ((struct sp_region_info *)wait->region)->tags = "collective,mpi";
}

static const char *stage(struct bench *bench, struct scene next)
{
    scene = next;
    remove(bench->folder.options.output);
    assert_int_equal(bench_write(bench, 4, staged), 0);
    return bench->summary.data;
}

static void the_first_lines_name_the_culprit_and_not_where_others_wait(void **state)
{
    struct bench *bench = *state;
    stage(bench, (struct scene){{100, 100, 400, 100}, .waits_in = "MPI_Allreduce"});
    assert_shows(bench,
                 "  4 ranks on 1 node, wall time 1.10 s\n"
                 "  MPI calls take 38% of the time after start-up.\n"
                 "  Imbalance: rank 2 spends 400 ms in precond, the others 100 ms on average.\n"
                 "  That costs 225 ms, 38% of the run. See scope-profiler inspect.\n\n");
    const struct scene scenes[] = {
        {{100, 100, 400, 100}, .waits_in = "allreduce"},
        {{100, 100, 400, 100}, .waits_in = "dot"},
        {{100, 100, 400, 100}, .waits_in = "MPI_Allreduce", .imports_ms = 600},
        {{100, 100, 400, 100}, .waits_in = "MPI_Allreduce", .cpu_wait_ms = {400, 400, 400, 400}},
        {{100, 100, 400, 100}, .waits_in = "MPI_Allreduce", .is_dead = true},
    };
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        const char *summary = stage(bench, scenes[i]);
        assert_shows(bench, "rank 2 spends 400 ms in precond, the others 100 ms on average.\n"
                            "  That costs 225 ms");
        assert_int_equal(strstr(summary, "MPI calls") != NULL,
                         scenes[i].waits_in[0] == 'M' && !scenes[i].is_dead);
    }
}

static void more_cpu_time_shows_more_work_on_a_crowded_node(void **state)
{
    stage(*state, (struct scene){{200, 200, 380, 200},
                                 .waits_in = "MPI_Allreduce",
                                 .cpu_wait_ms = {430, 430, 290, 430}});
    assert_shows(*state, "rank 2 spends 380 ms in precond");
}

static void a_healthy_run_has_no_imbalance(void **state)
{
    const struct scene scenes[] = {
        {{100, 100, 100, 100}, .waits_in = "MPI_Allreduce"},
        {{400, 400, 520, 400}, .waits_in = "MPI_Allreduce"},
        {{1, 1, 4, 1}, .waits_in = "MPI_Allreduce"},
        {{1000, 1040, 1100, 970}, .waits_in = "MPI_Allreduce"},
        {{1000, 1040, 1100, 970}, .waits_in = "dot"},
        {{100, 100, 100, 100}, .waits_in = "MPI_Allreduce", .imports_ms = 600},
        {{100, 100, 100, 100}, .waits_in = "dot", .imports_ms = 600},
        {{100, 100, 250, 100}, .waits_in = "MPI_Allreduce", .longest_ms = 160},
        {{100, 100, 170, 100}, .waits_in = "MPI_Allreduce", .cpu_wait_ms = {180, 180, 180, 180}},
        {{100, 100, 300, 100}, .waits_in = "MPI_Allreduce", .cpu_wait_ms = {0, 0, 335, 0}},
    };
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        const char *summary = stage(*state, scenes[i]);
        if (strstr(summary, "Imbalance"))
            fail_msg("scene %zu:\n%s", i, summary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(times_and_metrics_are_reduced_over_ranks),
        BENCH_TEST(scopes_and_groups_stay_apart),
        BENCH_TEST(programs_in_sequence_add_their_times),
        BENCH_TEST(like_ranks_share_a_remark),
        BENCH_TEST(the_first_lines_name_the_culprit_and_not_where_others_wait),
        BENCH_TEST(more_cpu_time_shows_more_work_on_a_crowded_node),
        BENCH_TEST(a_healthy_run_has_no_imbalance),
        BENCH_TEST(only_the_longest_paths_are_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
