/* Writes the profile of scripted ranks with the real writer, in a scratch folder. */
#ifndef SP_TESTS_SCRIPTED_WRITE_H
#define SP_TESTS_SCRIPTED_WRITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "mpi/writer/write.h"
#include "tests/unit/writer/scripted_ranks.h"

struct bench {
    char scratch[PATH_MAX];
    struct sp_run_folder folder;
    struct sp_write_outcome outcome;
    struct sp_buffer summary;
    struct sp_error error;
};

/* A test's state is a struct bench. */
int bench_create(void **state);
int bench_destroy(void **state);
#define BENCH_TEST(test) cmocka_unit_test_setup_teardown(test, bench_create, bench_destroy)

/* Merges, and returns the writer's result. */
int bench_write(struct bench *bench, int ranks, void (*rank_script)(struct sp_rank *rank));

#endif
