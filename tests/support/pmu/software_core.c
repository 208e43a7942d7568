/* A preload that presents libpfm's generic "perf" events as the CPU's own. PAPI switches itself off
 * on a CPU that libpfm does not know; with this it counts the real kernel's software events. */
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

enum { PFM_PMU_TYPE_CORE = 1 };

/* The start of pfm_pmu_info_t. */
struct pmu_info {
    const char *name, *description;
    size_t size;
    int pmu, type;
};

int pfm_get_pmu_info(int pmu, struct pmu_info *info)
{
    /* RTLD_NEXT does not see a library that a plugin brought. */
    void *library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NOLOAD);
    int (*real)(int, struct pmu_info *) = dlsym(library, "pfm_get_pmu_info");
    int result = real(pmu, info);
    if (result == 0 && strcmp(info->name, "perf") == 0)
        info->type = PFM_PMU_TYPE_CORE;
    return result;
}
