/* Placement on synthetic topologies. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/placement/plan.h"

#define TWO_SOCKETS "pack:2 numa:1 core:4 pu:2"
/* Numbered as Linux numbers them: the second threads of all cores come after the first ones. */
#define TWO_SOCKETS_LINUX "pack:2 numa:1 core:4 pu:2(indexes=2*8:1*2)"
#define FOUR_NUMA "pack:2 numa:2 core:4 pu:1"

enum { MAX_RANKS = 80 };

static hwloc_topology_t load(const char *description)
{
    hwloc_topology_t topology;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(topology, description), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    return topology;
}

/* `expected` has each rank's CPUs, followed by "*" if it shares them. */
static void expect(const char *node, const char *allowed_list, enum sp_pin_mode mode, int ranks,
                   int threads, const char *expected)
{
    hwloc_topology_t topology = load(node);
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    struct sp_plan plan = {.cpus = hwloc_bitmap_alloc()};
    char text[1024] = "";
    assert_int_equal(hwloc_bitmap_list_sscanf(allowed, allowed_list), 0);
    for (int rank = 0; rank < ranks; rank++) {
        struct sp_plan_request request = {mode, rank, ranks, threads};
        char cpus[64];
        assert_int_equal(sp_plan_make(topology, allowed, &request, &plan), 0);
        hwloc_bitmap_list_snprintf(cpus, sizeof cpus, plan.cpus);
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s%s", rank ? " " : "", cpus,
                 plan.exclusive ? "" : "*");
    }
    assert_string_equal(text, expected);
    hwloc_bitmap_free(plan.cpus);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(topology);
}

static void splits_into_whole_cores(void **state)
{
    (void)state;
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 1, 0, "0-15");
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 1, 2, "0-15");
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 2, 0, "0-7 8-15");
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 8, 0, "0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15");
    expect(TWO_SOCKETS_LINUX, "0-15", SP_PIN_AUTO, 4, 0, "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15");
    expect("pu:4", "0-3", SP_PIN_AUTO, 2, 0, "0-1 2-3");
}

static void uneven_counts_stay_inside_domains(void **state)
{
    (void)state;
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 3, 0, "0-3 4-7 8-15");
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 5, 0, "0-1 2-3 4-7 8-11 12-15");
    expect(FOUR_NUMA, "0-15", SP_PIN_AUTO, 2, 0, "0-7 8-15");
    expect(FOUR_NUMA, "0-15", SP_PIN_AUTO, 3, 0, "0-3 4-7 8-15");
    expect(FOUR_NUMA, "0-15", SP_PIN_AUTO, 6, 0, "0-1 2-3 4-7 8-9 10-11 12-15");
}

static void makes_room_for_threads(void **state)
{
    (void)state;
    expect(FOUR_NUMA, "0-15", SP_PIN_AUTO, 3, 5, "0-4 5-9 10-15");
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 4, 4, "0-3 4-7 8-11 12-15");
    expect(TWO_SOCKETS, "0-15", SP_PIN_CORES, 2, 1, "0-1 8-9");
    expect(TWO_SOCKETS, "0-15", SP_PIN_CORES, 2, 3, "0-5 8-13");
    expect(TWO_SOCKETS, "0-15", SP_PIN_CORES, 2, 0, "0-7 8-15");
    expect(FOUR_NUMA, "0-15", SP_PIN_NUMA, 2, 6, "0-7 8-15");
    expect(TWO_SOCKETS, "0-15", SP_PIN_SOCKETS, 1, 12, "0-15");
}

static void stays_inside_a_cpuset(void **state)
{
    (void)state;
    expect(TWO_SOCKETS, "4-13", SP_PIN_AUTO, 2, 0, "4-7 8-13");
    expect(TWO_SOCKETS, "6-15", SP_PIN_AUTO, 2, 0, "8-11 12-15");
    expect(TWO_SOCKETS, "1-4", SP_PIN_AUTO, 3, 0, "1 2-3 4");
    expect(TWO_SOCKETS_LINUX, "0-7", SP_PIN_AUTO, 2, 4, "0-3 4-7");
    expect(TWO_SOCKETS, "4-11", SP_PIN_SOCKETS, 2, 0, "4-7 8-11");
}

static void wide_modes_say_who_shares(void **state)
{
    (void)state;
    expect(TWO_SOCKETS, "0-15", SP_PIN_SOCKETS, 1, 0, "0-7");
    expect(TWO_SOCKETS, "0-15", SP_PIN_SOCKETS, 3, 0, "0-7* 0-7* 8-15");
    expect(FOUR_NUMA, "0-15", SP_PIN_NUMA, 2, 0, "0-3 8-11");
    expect(FOUR_NUMA, "0-15", SP_PIN_NUMA, 5, 0, "0-3* 0-3* 4-7 8-11 12-15");
}

static void only_auto_leaves_an_oversubscribed_node_alone(void **state)
{
    (void)state;
    expect(TWO_SOCKETS, "0-3", SP_PIN_AUTO, 3, 0, "0-3* 0-3* 0-3*");
    expect(TWO_SOCKETS, "0-15", SP_PIN_AUTO, 2, 9, "0-15* 0-15*");
    expect(TWO_SOCKETS, "0-3", SP_PIN_CORES, 3, 0, "0-1* 0-1* 2-3");
    expect(TWO_SOCKETS, "0-15", SP_PIN_CORES, 2, 9, "0-7 8-15");
}

static void refuses_cpus_that_the_node_lacks(void **state)
{
    (void)state;
    hwloc_topology_t topology = load(TWO_SOCKETS);
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    struct sp_plan plan = {.cpus = allowed};
    struct sp_plan_request request = {SP_PIN_AUTO, 0, 1, 0};
    hwloc_bitmap_only(allowed, 99);
    assert_int_equal(sp_plan_make(topology, allowed, &request, &plan), -1);
    assert_int_equal(errno, ENODEV);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(topology);
}

static void reads_omp_num_threads(void **state)
{
    (void)state;
    assert_int_equal(sp_plan_parse_threads("4"), 4);
    assert_int_equal(sp_plan_parse_threads(" 4 , 2\r\n"), 8);
    assert_int_equal(sp_plan_parse_threads("99999999999999999999,99999999"), 1 << 20);
    const char *invalid[] = {NULL, "", "0", "-2", "four", "4x", "4,", "4,,2"};
    for (size_t i = 0; i < sizeof invalid / sizeof *invalid; i++)
        assert_int_equal(sp_plan_parse_threads(invalid[i]), 0);
}

struct trial {
    hwloc_topology_t topology;
    hwloc_bitmap_t allowed;
    struct sp_plan_request request;
    struct sp_plan plans[MAX_RANKS];
};

static int draw(int count)
{
    static unsigned short seed[3] = {2, 7, 1828};
    return (int)(nrand48(seed) % count);
}

static void draw_trial(struct trial *trial)
{
    char node[96];
    snprintf(node, sizeof node, "pack:%d numa:%d core:%d pu:%d", 1 + draw(4), 1 + draw(3),
             1 + draw(6), 1 + draw(3));
    trial->topology = load(node);
    int cpu_count = hwloc_get_nbobjs_by_type(trial->topology, HWLOC_OBJ_PU);
    int density = 1 + draw(4);
    hwloc_bitmap_only(trial->allowed, (unsigned)draw(cpu_count));
    for (int cpu = 0; cpu < cpu_count; cpu++)
        if (draw(4) < density)
            hwloc_bitmap_set(trial->allowed, (unsigned)cpu);
    trial->request.mode = (enum sp_pin_mode)draw(SP_PIN_NONE);
    trial->request.rank_count = 1 + draw(draw(4) ? 8 : MAX_RANKS);
    trial->request.threads = draw(6);
}

static int count_touched(const struct trial *trial, hwloc_const_bitmap_t cpus,
                         hwloc_obj_type_t type)
{
    int count = 0;
    for (hwloc_obj_t at = NULL; (at = hwloc_get_next_obj_by_type(trial->topology, type, at));)
        count += hwloc_bitmap_intersects(at->cpuset, cpus);
    return count;
}

/* None of the rest of the allowed CPUs is in an object that `cpus` touches. */
static void check_whole(const struct trial *trial, hwloc_const_bitmap_t cpus, hwloc_obj_type_t type)
{
    hwloc_bitmap_t rest = hwloc_bitmap_alloc();
    hwloc_bitmap_andnot(rest, trial->allowed, cpus);
    assert_int_equal(count_touched(trial, cpus, type) + count_touched(trial, rest, type),
                     count_touched(trial, trial->allowed, type));
    hwloc_bitmap_free(rest);
}

static void check_rank(const struct trial *trial, int rank)
{
    const struct sp_plan_request *request = &trial->request;
    const struct sp_plan *plan = &trial->plans[rank];
    bool widens = request->mode == SP_PIN_NUMA || request->mode == SP_PIN_SOCKETS;
    assert_false(hwloc_bitmap_iszero(plan->cpus));
    assert_true(hwloc_bitmap_isincluded(plan->cpus, trial->allowed));
    check_whole(trial, plan->cpus, HWLOC_OBJ_CORE);
    if (widens)
        check_whole(trial, plan->cpus,
                    request->mode == SP_PIN_NUMA ? HWLOC_OBJ_NUMANODE : HWLOC_OBJ_PACKAGE);

    bool is_shared = false;
    for (int other = 0; other < request->rank_count; other++)
        is_shared |= other != rank && hwloc_bitmap_intersects(plan->cpus, trial->plans[other].cpus);
    assert_int_equal(plan->exclusive, !is_shared);

    int cores = count_touched(trial, trial->allowed, HWLOC_OBJ_CORE);
    if (request->rank_count * (request->threads ? request->threads : 1) <= cores) {
        assert_true(widens || plan->exclusive);
        assert_true(count_touched(trial, plan->cpus, HWLOC_OBJ_CORE) >= request->threads);
    }
    if (plan->left_alone)
        assert_true(hwloc_bitmap_isequal(plan->cpus, trial->allowed));
    else if (request->mode == SP_PIN_AUTO)
        assert_true(plan->exclusive && hwloc_bitmap_weight(plan->cpus) >= request->threads);
}

static void holds_on_random_nodes(void **state)
{
    (void)state;
    struct trial trial = {.allowed = hwloc_bitmap_alloc()};
    for (int rank = 0; rank < MAX_RANKS; rank++)
        trial.plans[rank].cpus = hwloc_bitmap_alloc();
    for (int round = 0; round < 1500; round++) {
        struct sp_plan_request *request = &trial.request;
        draw_trial(&trial);
        for (request->rank = 0; request->rank < request->rank_count; request->rank++)
            assert_int_equal(
                sp_plan_make(trial.topology, trial.allowed, request, &trial.plans[request->rank]),
                0);
        for (int rank = 0; rank < request->rank_count; rank++)
            check_rank(&trial, rank);
        hwloc_topology_destroy(trial.topology);
    }
    for (int rank = 0; rank < MAX_RANKS; rank++)
        hwloc_bitmap_free(trial.plans[rank].cpus);
    hwloc_bitmap_free(trial.allowed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_into_whole_cores),
        cmocka_unit_test(uneven_counts_stay_inside_domains),
        cmocka_unit_test(makes_room_for_threads),
        cmocka_unit_test(stays_inside_a_cpuset),
        cmocka_unit_test(wide_modes_say_who_shares),
        cmocka_unit_test(only_auto_leaves_an_oversubscribed_node_alone),
        cmocka_unit_test(refuses_cpus_that_the_node_lacks),
        cmocka_unit_test(reads_omp_num_threads),
        cmocka_unit_test(holds_on_random_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
