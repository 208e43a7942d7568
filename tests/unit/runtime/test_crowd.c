/* How hundreds of ranks, played by threads, meet in the run's folder and leave it. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/run/departure.h"
#include "runtime/run/joining.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"
#include "runtime/run/rendezvous.h"

enum { RANKS = 300, NOBODY = -1, LONG_MS = 60000 };

static char place[32];
static struct sp_run_folder folder;
static _Thread_local long looks;

/* Every look for a mark comes this way. */
int lstat(const char *restrict file, struct stat *restrict buf)
{
    looks++;
    return fstatat(AT_FDCWD, file, buf, AT_SYMLINK_NOFOLLOW);
}

static void (*on_rank_removed)(int rank);

/* And every removal this way. */
int unlinkat(int fd, const char *name, int flag)
{
    int result = (int)syscall(SYS_unlinkat, fd, name, flag);
    if (result == 0 && on_rank_removed && strncmp(name, "rank-", 5) == 0)
        on_rank_removed((int)strtol(name + 5, NULL, 10));
    return result;
}

/* Plays another process, just before the first use of a path that contains `awaited`. */
static void (*interruption)(void);
static const char *awaited;

static const char *about_to_use(const char *path)
{
    if (awaited && strstr(path, awaited)) {
        awaited = NULL;
        interruption();
    }
    return path;
}

int access(const char *name, int type)
{
    return faccessat(AT_FDCWD, about_to_use(name), type, 0);
}

int mkdir(const char *path, mode_t mode)
{
    return mkdirat(AT_FDCWD, about_to_use(path), mode);
}

static void join(struct sp_run_folder *run, int rank)
{
    struct sp_options options;
    struct sp_error error;
    struct sp_job job = {.rank = rank, .size = RANKS, .key = "job"};
    sp_options_init(&options);
    sp_path(options.output, "%s/p.h5", place);
    assert_int_equal(sp_run_folder_join(run, &options, &job, SP_RUN_LAUNCH, 0, &error), 0);
}

static void open_run(int absent)
{
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != absent)
            join(&folder, rank);
}

static int make_place(void **state)
{
    (void)state;
    snprintf(place, sizeof place, "/tmp/crowd-XXXXXX");
    return mkdtemp(place) ? 0 : -1;
}

static int remove_place(void **state)
{
    (void)state;
    on_rank_removed = NULL;
    return sp_remove_tree(place);
}

static struct player {
    struct sp_rendezvous rendezvous;
    pthread_t thread;
    bool is_collective;
} players[RANKS];

static void *decide(void *context)
{
    struct player *player = context;
    player->is_collective = sp_rendezvous_decide(&player->rendezvous);
    return NULL;
}

/* All ranks but 0 start to decide. */
static void start_rendezvous(int absent)
{
    open_run(absent);
    for (int rank = RANKS - 1; rank >= 0; rank--) {
        struct player *player = &players[rank];
        *player =
            (struct player){.rendezvous = {&folder, rank, .grace_ms = 20, .patience_ms = LONG_MS}};
        if (rank != absent)
            sp_rendezvous_announce(&player->rendezvous);
    }
    for (int rank = RANKS - 1; rank > 0; rank--)
        if (rank != absent)
            assert_int_equal(pthread_create(&players[rank].thread, NULL, decide, &players[rank]),
                             0);
}

static int count_collective(int absent)
{
    int count = players[0].is_collective;
    for (int rank = 1; rank < RANKS; rank++)
        if (rank != absent && pthread_join(players[rank].thread, NULL) == 0)
            count += players[rank].is_collective;
    return count;
}

static void rank_0_hears_of_all_ranks_from_a_few(void **state)
{
    (void)state;
    start_rendezvous(NOBODY);
    for (int rank = 1, waited_ms = 0; rank <= SP_MARKS_FAN_OUT; rank++)
        while (!sp_rank_has_mark(&folder, rank, "gathered-0") && waited_ms++ < LONG_MS)
            sp_sleep_ms(1);
    looks = 0;
    decide(&players[0]);
    assert_in_range(looks, SP_MARKS_FAN_OUT, 2 * SP_MARKS_FAN_OUT);
    assert_int_equal(count_collective(NOBODY), RANKS);
}

static void one_absent_rank_anywhere_in_the_tree_makes_all_merge(void **state)
{
    const int absent[] = {18, RANKS - 1};
    for (size_t i = 0; i < sizeof absent / sizeof *absent; i++) {
        start_rendezvous(absent[i]);
        decide(&players[0]);
        assert_int_equal(count_collective(absent[i]), 0);
        assert_true(players[(absent[i] - 1) / SP_MARKS_FAN_OUT].rendezvous.met_absence);
        assert_int_equal(remove_place(state) | make_place(state), 0);
    }
}

static void ranks_that_leave_together_do_not_each_look_at_all(void **state)
{
    (void)state;
    open_run(NOBODY);
    for (int rank = 0; rank < RANKS; rank++)
        sp_rank_mark(&folder, rank, SP_MARK_LEFT);
    looks = 0;
    for (int rank = 0; rank < RANKS; rank++)
        assert_int_equal(sp_ranks_left(&folder, rank), RANKS);
    assert_in_range(looks, RANKS, 4 * RANKS);
}

static void only_the_last_rank_out_finds_none_present(void **state)
{
    (void)state;
    const int absent = 100;
    open_run(absent);
    for (int step = 1; step < RANKS; step++) {
        int rank = (absent + step * 7) % RANKS;
        sp_rank_mark(&folder, rank, SP_MARK_LEFT);
        assert_int_equal(sp_ranks_left(&folder, rank), step < RANKS - 1 ? -1 : RANKS - 1);
    }
}

static int removed_by_the_last;

static void let_others_help(int rank)
{
    if (removed_by_the_last++ > 0)
        return;
    for (int other = 0; other < RANKS; other++)
        if (other != rank)
            sp_run_folder_help_to_remove(&folder, other);
}

static void a_rank_removes_its_journals_only_once_the_run_is_over(void **state)
{
    (void)state;
    open_run(NOBODY);
    for (int rank = 0; rank < RANKS; rank++)
        sp_rank_mark(&folder, rank, SP_MARK_WRITTEN);
    assert_int_equal(sp_depart(&(struct sp_departure){.folder = &folder, .rank = 1}), 0);
    assert_int_equal(sp_rank_presence(&folder, 1), SP_RANK_LEFT);
    on_rank_removed = let_others_help;
    sp_run_folder_remove(&folder);
    assert_int_equal(removed_by_the_last, 1);
    assert_int_equal(rmdir(place), 0);
}

static struct sp_run_folder next_run;

static void start_next_program(int rank)
{
    if (rank != 0)
        join(&next_run, rank);
}

static void programs_that_start_while_a_run_is_removed_all_join_the_next(void **state)
{
    (void)state;
    open_run(NOBODY);
    join(&next_run, 0);
    on_rank_removed = start_next_program;
    sp_run_folder_remove(&folder);
    assert_int_equal(next_run.sequence, 1);
    for (int rank = 0; rank < RANKS; rank++)
        assert_int_equal(sp_rank_presence(&next_run, rank), SP_RANK_PRESENT);
}

static void remove_run(void)
{
    sp_run_folder_remove(&folder);
}

static void remove_run_and_open_next(void)
{
    remove_run();
    join(&next_run, 0);
}

static void a_rank_follows_the_others_if_a_run_goes_while_it_chooses(void **state)
{
    struct sp_run_folder own;
    open_run(NOBODY);
    join(&next_run, 0);
    awaited = "launch.0/rank-1", interruption = remove_run;
    join(&own, 1);
    assert_null(awaited);
    assert_string_equal(own.id, next_run.id);

    assert_int_equal(remove_place(state) | make_place(state), 0);
    open_run(NOBODY);
    awaited = "launch.1", interruption = remove_run_and_open_next;
    join(&own, 1);
    assert_null(awaited);
    assert_string_equal(own.id, next_run.id);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, make_place, remove_place)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rank_0_hears_of_all_ranks_from_a_few),
        TEST(one_absent_rank_anywhere_in_the_tree_makes_all_merge),
        TEST(ranks_that_leave_together_do_not_each_look_at_all),
        TEST(only_the_last_rank_out_finds_none_present),
        TEST(a_rank_removes_its_journals_only_once_the_run_is_over),
        TEST(programs_that_start_while_a_run_is_removed_all_join_the_next),
        TEST(a_rank_follows_the_others_if_a_run_goes_while_it_chooses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
