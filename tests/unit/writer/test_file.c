#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "mpi/writer/file/h5.h"
#include "runtime/base/files.h"
#include "tests/unit/writer/scripted_write.h"

static int64_t rows_of(const struct bench *bench, const char *table)
{
    hid_t file = sp_h5_open(bench->outcome.file, H5F_ACC_RDONLY);
    hid_t dataset = H5Dopen2(file, table, H5P_DEFAULT);
    int64_t count = sp_h5_row_count(dataset);
    H5Dclose(dataset);
    H5Fclose(file);
    return count;
}

static uint64_t events_per_lane;

static void two_lanes(struct sp_rank *rank)
{
    for (int i = 0; i < 2; i++) {
        struct sp_rank_lane *lane = script_lane(rank, i == 0 ? SP_LANE_MAIN : SP_LANE_THREAD);
        script_path(lane, -1, "work", 100000, 700000);
        lane->event_count = events_per_lane;
    }
}

static void max_size_covers_all_lanes_of_a_rank(void **state)
{
    struct bench *bench = *state;
    events_per_lane = 100;
    bench->folder.options.max_size = 150 * sizeof(struct sp_event);
    assert_int_equal(bench_write(bench, 2, two_lanes), 0);
    assert_int_equal(rows_of(bench, "ranks/1/events"), 150);
    assert_non_null(strstr(bench->summary.data, "ranks 0-1: 100 events dropped"));
    assert_true(sp_write_is_complete(&bench->outcome));
}

static void statistics_outlive_an_unreadable_timeline(void **state)
{
    struct bench *bench = *state;
    events_per_lane = 100;
    script_events_unreadable = true;
    assert_int_equal(bench_write(bench, 2, two_lanes), 0);
    assert_int_equal(rows_of(bench, "events"), 0);
    assert_int_equal(rows_of(bench, "stats"), 4);
    assert_non_null(strstr(bench->summary.data, "could not be written (scripted failure)"));
    assert_false(sp_write_is_complete(&bench->outcome));
}

static void a_poorer_merge_changes_nothing(void **state)
{
    struct bench *bench = *state;
    const uint64_t recorded[] = {100, 99, 100, 101};
    const int64_t in_file[] = {200, 200, 200, 202};
    for (int i = 0; i < 4; i++) {
        events_per_lane = recorded[i];
        assert_int_equal(bench_write(bench, 1, two_lanes), 0);
        assert_int_equal(bench->outcome.kept_existing, i == 1);
        assert_int_equal(rows_of(bench, "events"), in_file[i]);
    }
}

static int write_under_limit(struct bench *bench, rlim_t limit, int ranks,
                             void (*rank_script)(struct sp_rank *rank))
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, before.rlim_max});
    int result = bench_write(bench, ranks, rank_script);
    setrlimit(RLIMIT_FSIZE, &before);
    return result;
}

static size_t name_length;

static void long_names(struct sp_rank *rank)
{
    static char name[8192];
    struct sp_rank_lane *lane = script_lane(rank, SP_LANE_MAIN);
    for (int i = 0; i < 20; i++) {
        snprintf(name, sizeof name, "%*d-%d", (int)name_length, rank->rank, i);
        script_path(lane, i - 1, name, 1, 1);
    }
    lane->event_count = 1;
}

/* Were the estimate of the size too low, SIGXFSZ would end this program. */
static void the_estimate_is_never_below_the_size(void **state)
{
    struct bench *bench = *state;
    const size_t lengths[] = {1, 1400, 2040, 4090};
    const int ranks[] = {1, 9, 100};
    for (size_t i = 0; i < 12; i++) {
        struct stat status;
        name_length = lengths[i % 4];
        assert_int_equal(bench_write(bench, ranks[i / 4], long_names), 0);
        assert_int_equal(stat(bench->outcome.file, &status), 0);
        remove(bench->outcome.file);
        rlim_t limit = (rlim_t)status.st_size;
        assert_int_equal(write_under_limit(bench, limit, ranks[i / 4], long_names), -1);
        assert_non_null(strstr(bench->error.text, "File too large"));
        assert_false(sp_exists(bench->folder.options.output));
    }
}

static herr_t count_errors(hid_t stack, void *count)
{
    (void)stack;
    ++*(int *)count;
    return 0;
}

static void the_applications_error_handler_is_neither_called_nor_lost(void **state)
{
    struct bench *bench = *state;
    static int calls;
    H5Eset_auto2(H5E_DEFAULT, count_errors, &calls);
    /* HDF5 fails to open what is in the output's place. */
    assert_int_equal(sp_create_marker(bench->folder.options.output), 0);
    assert_int_equal(bench_write(bench, 1, two_lanes), 0);
    assert_int_equal(calls, 0);
    assert_int_equal(H5Fget_obj_count((hid_t)H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
    H5Fclose(-1);
    assert_int_equal(calls, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(max_size_covers_all_lanes_of_a_rank),
        BENCH_TEST(statistics_outlive_an_unreadable_timeline),
        BENCH_TEST(a_poorer_merge_changes_nothing),
        BENCH_TEST(the_estimate_is_never_below_the_size),
        BENCH_TEST(the_applications_error_handler_is_neither_called_nor_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
