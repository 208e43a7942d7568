#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/base/job.h"

static int in_a_batch_shell(void **state)
{
    (void)state;
    clearenv();
    return setenv("SLURM_JOB_ID", "4711", 1) | setenv("SLURM_JOB_NAME", "a/b", 1) |
           setenv("SLURM_PROCID", "0", 1);
}

static void enter_step(void)
{
    setenv("SLURM_STEP_ID", "2", 1);
    setenv("SLURM_PROCID", "6", 1);
    setenv("SLURM_STEP_NUM_TASKS", "7", 1);
    setenv("SLURM_STEP_TASKS_PER_NODE", "2(x2),3", 1);
    setenv("SLURM_NODEID", "2", 1);
    setenv("SLURM_LOCALID", "2", 1);
}

static void assert_place(int rank, int size, int local_rank, int local_size)
{
    struct sp_job job;
    sp_job_detect(&job);
    assert_int_equal(job.rank, rank);
    assert_int_equal(job.size, size);
    assert_int_equal(job.local_rank, local_rank);
    assert_int_equal(job.local_size, local_size);
}

static void assert_output(const char *pattern, const char *expected)
{
    char path[PATH_MAX];
    struct sp_error error;
    assert_int_equal(sp_job_expand_output(pattern, path, &error), 0);
    assert_string_equal(path, expected);
}

static void task_lists_are_read(void **state)
{
    (void)state;
    assert_int_equal(sp_job_tasks_on_node("3,1", 1), 1);
    assert_int_equal(sp_job_tasks_on_node("2(x4),5", 3), 2);
    assert_int_equal(sp_job_tasks_on_node("2(x4),5", 4), 5);
    assert_int_equal(sp_job_tasks_on_node("2(x4),5", 5), -1);
    assert_int_equal(sp_job_tasks_on_node("2(x4", 0), -1);
    assert_int_equal(sp_job_tasks_on_node("", 0), -1);
    assert_int_equal(sp_job_tasks_on_node("4", -1), -1);
}

static void a_batch_shell_is_a_job_of_one(void **state)
{
    (void)state;
    assert_place(0, 1, 0, 1);
    assert_output("/%j.%s.%x.100%%.%q%", "/4711.batch.a_b.100%.%q%");
}

static void srun_gives_the_place(void **state)
{
    (void)state;
    enter_step();
    assert_place(6, 7, 2, 3);
    assert_output("/%j.%s", "/4711.2");
}

static void mpirun_outranks_the_step_that_started_its_daemon(void **state)
{
    (void)state;
    enter_step();
    setenv("OMPI_COMM_WORLD_RANK", "9", 1);
    setenv("OMPI_COMM_WORLD_SIZE", "16", 1);
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1", 1);
    setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "8", 1);
    assert_place(9, 16, 1, 8);
    assert_output("/%j.%s", "/4711.batch");
}

static void a_requeued_job_is_another_run(void **state)
{
    (void)state;
    struct sp_job first;
    struct sp_job other;
    enter_step();
    sp_job_detect(&first);
    setenv("SLURM_PROCID", "3", 1);
    sp_job_detect(&other);
    assert_string_equal(first.key, other.key);
    setenv("SLURM_RESTART_COUNT", "1", 1);
    sp_job_detect(&other);
    assert_string_not_equal(first.key, other.key);
}

static void nodes_that_see_srun_at_different_addresses_share_a_run(void **state)
{
    (void)state;
    struct sp_job near;
    struct sp_job far;
    enter_step();
    setenv("SLURM_LAUNCH_NODE_IPADDR", "127.0.0.1", 1);
    sp_job_detect(&near);
    setenv("SLURM_LAUNCH_NODE_IPADDR", "10.0.0.2", 1);
    sp_job_detect(&far);
    assert_string_equal(near.key, far.key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(task_lists_are_read),
        cmocka_unit_test_setup(a_batch_shell_is_a_job_of_one, in_a_batch_shell),
        cmocka_unit_test_setup(srun_gives_the_place, in_a_batch_shell),
        cmocka_unit_test_setup(mpirun_outranks_the_step_that_started_its_daemon, in_a_batch_shell),
        cmocka_unit_test_setup(a_requeued_job_is_another_run, in_a_batch_shell),
        cmocka_unit_test_setup(nodes_that_see_srun_at_different_addresses_share_a_run,
                               in_a_batch_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
