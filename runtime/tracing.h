/* What a binding uses to trace functions and to time their lines. Not installed. Thread-safe, not
 * collective, and errno is kept.
 *
 * Each `run` may be NULL, which stands for the runs of sp_begin(). The launcher's run is always
 * meant too. */
#ifndef SP_TRACING_H
#define SP_TRACING_H

#include <stdint.h>

#include "runtime/bindings.h"

/* Like sp_region_at(), for a function that a tracer begins and ends. Such an end may come without a
 * begin, or with regions still open inside. */
SP_PRIVATE int sp_region_traced(const char *name, const char *file, int line);

/* When a tracer stops, it ends this thread's innermost traced calls that began after it started. */
SP_PRIVATE uint64_t sp_traced_now(void);
SP_PRIVATE void sp_traced_end_since(struct sp_run *run, uint64_t traced_now);

/* A line of a function, as it ran inside one region. */
struct sp_source_line {
    const char *region, *file, *function, *text;
    int32_t first_line; /* of the function */
    int32_t line;
};

/* Whether a call of the region that began now would be recorded. */
SP_PRIVATE bool sp_run_would_record(struct sp_run *run, int region);

/* Adds to the line's counts. With no hits it only keeps the text. */
SP_PRIVATE void sp_run_count_line(struct sp_run *run, const struct sp_source_line *line,
                                  int64_t hits, int64_t time_ns);

/* Warns, and puts the sentence in the profile. */
SP_PRIVATE void sp_run_report(struct sp_run *run, const char *text);

/* Warns once for all ranks, and puts the sentence in the launcher's profile. Without the launcher
 * it only returns false. */
SP_PRIVATE bool sp_launcher_report(const char *text);

#endif
