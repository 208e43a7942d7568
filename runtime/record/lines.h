/* The time of source lines, each of which has one block in the journal. Thread-safe. */
#ifndef SP_RECORD_LINES_H
#define SP_RECORD_LINES_H

#include "runtime/record/recording.h"
#include "runtime/tracing.h"

void sp_lines_count(struct sp_recording *recording, const struct sp_source_line *line, int64_t hits,
                    int64_t time_ns);

#endif
