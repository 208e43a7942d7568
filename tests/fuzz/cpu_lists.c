/* The kernel's CPU lists beside hwloc's sets, srun's masks, and OMP_NUM_THREADS. */
#include "runtime/base/cpu_list.h"
#include "runtime/placement/plan.h"
#include "runtime/placement/sharing.h"
#include "tests/fuzz/target.h"

static void read_list(const char *list, hwloc_bitmap_t cpus)
{
    for (struct sp_cpu_range range; sp_cpu_list_take(&list, &range);)
        hwloc_bitmap_set_range(cpus, (unsigned)range.first, range.last);
}

static void check_printed_list(hwloc_const_bitmap_t cpus)
{
    char *printed;
    hwloc_bitmap_list_asprintf(&printed, cpus);
    assert(sp_cpu_list_count(printed) == hwloc_bitmap_weight(cpus));
    free(printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = as_text(data, size);
    const char *other_text = strchrnul(text, ' ');
    other_text += *other_text != '\0';
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_t others = hwloc_bitmap_alloc();
    read_list(text, cpus);
    read_list(other_text, others);
    check_printed_list(cpus);
    assert(sp_cpu_lists_overlap(text, other_text) == hwloc_bitmap_intersects(cpus, others));

    for (const char *mask = text, *rest = text; sp_sharing_read_mask(&rest, cpus); mask = rest)
        if (strcspn(mask, ",") <= 16)
            assert(hwloc_bitmap_to_ulong(cpus) == strtoul(mask, NULL, 16));
    assert(sp_plan_parse_threads(text) >= 0);
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(others);
    free(text);
    return 0;
}
