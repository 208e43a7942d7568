/* The helper's side of the markers. LIKWID takes a marker's CPU from the calling thread. */
#include "counters/likwid/markers.h"

#include <likwid.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters/backend.h"
#include "runtime/base/intern.h"

static int cpus[SP_MAX_CPUS]; /* those that likwid-perfctr measures */
static size_t cpu_count;

static struct sp_intern tags;
static unsigned *depths; /* by tag, then by index in `cpus` */

static int markers_start(pid_t application, struct sp_error *error)
{
    const char *list = getenv("LIKWID_THREADS");
    for (char *end; list && *list && cpu_count < SP_MAX_CPUS; list = *end ? end + 1 : end)
        cpus[cpu_count++] = (int)strtol(list, &end, 10);
    if (getenv("LIKWID_PERF_EXECPID")) { /* it would make LIKWID count this process */
        char pid[16];
        snprintf(pid, sizeof pid, "%d", (int)application);
        setenv("LIKWID_PERF_PID", pid, 1);
        unsetenv("LIKWID_PERF_EXECPID");
    }
    likwid_markerInit();
    if (cpu_count == 0 || perfmon_getNumberOfGroups() <= 0)
        return sp_fail(error, "its Marker API did not start");
    return 0;
}

/* LIKWID corrupts its results unless every CPU meets the same tags in the same order. */
static int32_t introduce(const char *tag)
{
    size_t known = tags.count * cpu_count;
    unsigned *grown = reallocarray(depths, known + cpu_count, sizeof *depths);
    if (!grown)
        return -1;
    depths = grown;
    memset(depths + known, 0, cpu_count * sizeof *depths);
    for (size_t i = 0; i < cpu_count; i++) {
        if (sp_bind_to_cpu(0, cpus[i]) == 0) {
            likwid_markerStartRegion(tag);
            likwid_markerStopRegion(tag);
            likwid_markerResetRegion(tag);
        }
    }
    return sp_intern_add(&tags, tag, strlen(tag));
}

/* How often the tag is open on that CPU, or NULL if it is not measured. */
static unsigned *find_depth(int cpu, int32_t tag)
{
    for (size_t i = 0; tag >= 0 && i < cpu_count; i++)
        if (cpus[i] == cpu)
            return &depths[((size_t)tag * cpu_count) + i];
    return NULL;
}

/* Only the outermost of recursive or overlapping calls is marked: LIKWID would lose it. */
static void markers_begin(int cpu, const char *tag)
{
    int32_t number = sp_intern_find(&tags, tag, strlen(tag));
    unsigned *depth = find_depth(cpu, number >= 0 ? number : introduce(tag));
    if (depth && (*depth)++ == 0 && sp_bind_to_cpu(0, cpu) == 0)
        likwid_markerStartRegion(tag);
}

static void markers_end(int cpu, const char *tag)
{
    unsigned *depth = find_depth(cpu, sp_intern_find(&tags, tag, strlen(tag)));
    if (depth && *depth > 0 && --*depth == 0 && sp_bind_to_cpu(0, cpu) == 0)
        likwid_markerStopRegion(tag);
}

static void markers_stop(void)
{
    for (int32_t tag = 0; tag < (int32_t)tags.count; tag++)
        for (size_t i = 0; i < cpu_count; i++)
            if (*find_depth(cpus[i], tag) > 0 && sp_bind_to_cpu(0, cpus[i]) == 0)
                likwid_markerStopRegion(sp_intern_key(&tags, tag, NULL));
    likwid_markerClose();
}

const struct sp_marker_ops sp_likwid_markers = {
    .start = markers_start,
    .begin = markers_begin,
    .end = markers_end,
    .stop = markers_stop,
};
