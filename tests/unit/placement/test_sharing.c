/* Who shares a rank's CPUs, from the masks that srun lists. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "runtime/placement/sharing.h"

static struct sp_sharing find(const char *masks, int rank, int ranks, const char *cpu_list)
{
    struct sp_job job = {.rank = rank, .size = ranks, .local_rank = rank, .local_size = ranks};
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    assert_int_equal(hwloc_bitmap_list_sscanf(cpus, cpu_list), 0);
    setenv("SLURM_STEP_ID", "0", 1);
    setenv("SLURM_PROCID", "0", 1);
    setenv("SLURM_STEP_NUM_TASKS", "1", 1);
    setenv("SLURM_CPU_BIND_TYPE", "mask_cpu:", 1);
    setenv("SLURM_CPU_BIND_LIST", masks, 1);
    struct sp_sharing sharing = sp_sharing_find(&job, cpus);
    hwloc_bitmap_free(cpus);
    return sharing;
}

static void a_mask_of_its_own_is_a_binding(void **state)
{
    (void)state;
    struct sp_sharing sharing = find("0x0001,0x000E,0x00F0", 2, 3, "4-7");
    assert_true(sharing.is_known && sharing.is_binding);
    assert_int_equal(sharing.rank_count, 1);
    assert_int_equal(sharing.fewest_before, 1);
}

static void a_mask_that_all_have_is_none(void **state)
{
    (void)state;
    struct sp_sharing sharing = find("0x0FF0,0x0FF0,0x0FF0", 1, 3, "4-11");
    assert_true(sharing.is_known && !sharing.is_binding);
    assert_int_equal(sharing.rank, 1);
    assert_int_equal(sharing.rank_count, 3);
}

static void ranks_dealt_round_sockets_share_them(void **state)
{
    (void)state;
    struct sp_sharing sharing =
        find("0xFFFFFFFFFFFFFFFF,0xFFFFFFFFFFFFFFFF0000000000000000", 3, 7, "64-127");
    assert_true(sharing.is_known && sharing.is_binding);
    assert_int_equal(sharing.rank, 1);
    assert_int_equal(sharing.rank_count, 3);
}

static void overlapping_masks_cannot_be_divided(void **state)
{
    (void)state;
    struct sp_sharing sharing = find("0xF,0x3", 0, 2, "0-3");
    assert_true(!sharing.is_known && sharing.is_binding);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_of_its_own_is_a_binding),
        cmocka_unit_test(a_mask_that_all_have_is_none),
        cmocka_unit_test(ranks_dealt_round_sockets_share_them),
        cmocka_unit_test(overlapping_masks_cannot_be_divided),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
