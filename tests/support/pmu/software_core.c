/* A preload that presents libpfm's generic "perf" events as the CPU's own. PAPI switches itself off
 * on a CPU that libpfm does not know; with this it counts the real kernel's software events.
 *
 * PAPI lets events be inherited only if it can open the instruction counter. With
 * SIMULATED_PMU_PROBE set, that succeeds, and counts nothing. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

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

long syscall(long number, ...)
{
    void *word[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(arguments, void *);
    va_end(arguments);
    struct perf_event_attr *event = word[0];
    if (number == SYS_perf_event_open && event->type == PERF_TYPE_HARDWARE &&
        getenv("SIMULATED_PMU_PROBE")) {
        event->type = PERF_TYPE_SOFTWARE;
        event->config = PERF_COUNT_SW_DUMMY;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}
