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
    const char *waits_in; /* of the category "mpi" if it starts with "MPI_" */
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
        ((struct sp_region_info *)wait->region)->category = SP_CATEGORY_MPI;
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

/* Each rank calls each part ten times, or not at all if it has no time there. */
static struct play {
    int size;
    struct part {
        const char *name; /* of the category "mpi" if it starts with "MPI_" */
        int64_t ms[20];
        bool polls; /* once in each call, in no time */
    } parts[3];
    int64_t window_ms, cpu_ms[20], cpu_wait_ms[20];
} play;

static void add_calls(struct sp_rank_lane *lane, int32_t parent, const char *name, int64_t ms)
{
    struct sp_path *path = script_path(lane, parent, name, 10, ms * MS);
    path->max_ns = ms * MS / 10;
    if (strncmp(name, "MPI_", 4) == 0)
        ((struct sp_region_info *)path->region)->category = SP_CATEGORY_MPI;
}

static void played(struct sp_rank *rank)
{
    int64_t cpu_ms = play.cpu_ms[rank->rank];
    rank->status = SP_RANK_FINISHED;
    rank->end_ns = SCRIPT_START_NS + play.window_ms * MS;
    rank->main_cpu_ns = (cpu_ms ? cpu_ms : play.window_ms) * MS;
    rank->cpu_wait_ns = play.cpu_wait_ms[rank->rank] * MS;
    struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
    script_path(lane, -1, SP_ROOT_REGION, 1, play.window_ms * MS);
    for (const struct part *part = play.parts; part < play.parts + 3; part++) {
        if (part->ms[rank->rank] == 0)
            continue;
        add_calls(lane, 0, part->name, part->ms[rank->rank]);
        if (part->polls)
            add_calls(lane, (int32_t)lane->path_count - 1, "MPI_Test", 0);
    }
}

/* `expected` follows "Imbalance: ", or is NULL if there must be none. */
static void assert_verdict(struct bench *bench, struct play next, const char *expected)
{
    play = next;
    remove(bench->folder.options.output);
    assert_int_equal(bench_write(bench, play.size, played), 0);
    const char *found = strstr(bench->summary.data, "Imbalance: ");
    if (expected ? !found || strncmp(strchr(found, ' ') + 1, expected, strlen(expected)) != 0
                 : found != NULL)
        fail_msg("expected %s in:\n%s", expected ? expected : "none", bench->summary.data);
}

static void a_slow_minority_is_the_cause_whatever_the_names(void **state)
{
    const struct part waits[] = {{"dot", .ms = {301, 301, 1, 301}},
                                 {"dot", .ms = {900, 900, 600, 900}},
                                 {"allreduce", .ms = {301, 301, 1, 301}},
                                 {0}};
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        struct play next = {4,
                            {{"charge_scatter", .ms = {100, 100, 400, 100}}, waits[i]},
                            .window_ms = 400 + waits[i].ms[2]};
        assert_verdict(*state, next,
                       "rank 2 spends 400 ms in charge_scatter, the others 100 ms on average.\n"
                       "  That costs 225 ms");
    }
}

static void sleep_between_polls_is_waiting(void **state)
{
    struct play next = {
        4,
        {{"precond", .ms = {100, 100, 400, 100}}, {"dot", {301, 301, 1, 301}, .polls = true}},
        .window_ms = 401};
    assert_verdict(*state, next, NULL);
    next.cpu_ms[0] = next.cpu_ms[1] = next.cpu_ms[3] = 101;
    assert_verdict(*state, next,
                   "rank 2 spends 400 ms in precond, the others 100 ms on average.\n"
                   "  That costs 225 ms");
    assert_shows(*state, "MPI calls take 56% ");
}

static void a_manager_is_left_out(void **state)
{
    const struct play healthy[] = {
        {4, {{"task", .ms = {0, 400, 401, 400}}, {"MPI_Recv", .ms = {401}}}, .window_ms = 401},
        {4, {{"task", .ms = {0, 400, 401, 400}}}, .window_ms = 401},
        {4, {{"task", .ms = {40, 400, 401, 400}}, {"MPI_Recv", .ms = {361}}}, .window_ms = 401},
        {4,
         {{"task", .ms = {0, 300, 300, 300}}, {"MPI_Recv", .ms = {0, 200, 200, 200}}},
         .window_ms = 500,
         .cpu_ms = {20}},
    };
    for (size_t i = 0; i < sizeof healthy / sizeof *healthy; i++)
        assert_verdict(*state, healthy[i], NULL);
    struct play next = {
        4,
        {{"task", .ms = {10, 200, 500, 200}}, {"MPI_Barrier", .ms = {490, 300, 0, 300}}},
        .window_ms = 500};
    assert_verdict(*state, next,
                   "rank 2 spends 500 ms in task, the others 200 ms on average.\n"
                   "  That costs 200 ms");
}

static void equally_slow_ranks_are_named_together(void **state)
{
    struct play next = {6, {{"sweep", .ms = {301, 100, 299, 300, 100, 100}}}, .window_ms = 301};
    for (int rank = 0; rank < 20; rank++)
        next.parts[1].ms[rank] = 301 - next.parts[0].ms[rank];
    next.parts[1].name = "MPI_Barrier";
    assert_verdict(*state, next,
                   "ranks 0,2-3 spend 300 ms in sweep, the others 100 ms on average.");
    next.size = 20;
    for (int rank = 0; rank < 20; rank++) {
        next.parts[0].ms[rank] = rank % 2 ? 300 : 100;
        next.parts[1].ms[rank] = rank % 2 ? 1 : 201;
    }
    assert_verdict(*state, next, "8 or more ranks spend 300 ms in sweep, the average rank 200 ms.");
}

static void ranks_that_never_enter_a_region_are_not_its_others(void **state)
{
    struct play next = {4,
                        {{"ocean", .ms = {200, 200}},
                         {"atmosphere", .ms = {0, 0, 200, 400}},
                         {"MPI_Barrier", .ms = {200, 200, 200}}},
                        .window_ms = 400};
    assert_verdict(*state, next,
                   "rank 3 spends 400 ms in atmosphere, the others 200 ms on average.\n"
                   "  That costs 150 ms");
}

static void contention_does_not_excuse_the_rank_that_it_hits_least(void **state)
{
    struct play next = {4,
                        {{"matvec", .ms = {100, 100, 100, 100}},
                         {"precond", .ms = {200, 200, 400, 200}},
                         {"MPI_Barrier", .ms = {200, 200, 0, 200}}},
                        500,
                        {30, 30, 30, 30},
                        {400, 400, 250, 400}};
    assert_verdict(*state, next, "rank 2 spends 400 ms in precond, the others 200 ms on average.");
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
        BENCH_TEST(a_slow_minority_is_the_cause_whatever_the_names),
        BENCH_TEST(sleep_between_polls_is_waiting),
        BENCH_TEST(a_manager_is_left_out),
        BENCH_TEST(equally_slow_ranks_are_named_together),
        BENCH_TEST(ranks_that_never_enter_a_region_are_not_its_others),
        BENCH_TEST(contention_does_not_excuse_the_rank_that_it_hits_least),
        BENCH_TEST(only_the_longest_paths_are_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
