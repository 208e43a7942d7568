/* LIKWID's Marker API, as likwid.so offers it to the helper. Not thread-safe. */
#ifndef SP_COUNTERS_LIKWID_MARKERS_H
#define SP_COUNTERS_LIKWID_MARKERS_H

#include <sys/types.h>

#include "runtime/base/error.h"

/* likwid-perfctr reads a tag and its group's number into 100 bytes. */
enum { SP_MARKER_TAG_SIZE = 88 };

struct sp_marker_ops {
    int (*start)(pid_t application, struct sp_error *error);
    /* A tag may be begun again on a CPU before it has ended there. */
    void (*begin)(int cpu, const char *tag);
    void (*end)(int cpu, const char *tag);
    void (*stop)(void); /* hands the results to likwid-perfctr */
};

extern const struct sp_marker_ops sp_likwid_markers;

/* Turns a region's name into a tag that LIKWID can carry. Different names give different tags. */
void sp_marker_tag(const char *name, char tag[SP_MARKER_TAG_SIZE]);

#endif
