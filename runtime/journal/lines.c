#include "runtime/journal/lines.h"

#include <string.h>

void sp_lines_read(struct sp_snapshot *snapshot, const struct sp_block *head, struct sp_pool *kept)
{
    const struct sp_line_block *block = (const struct sp_line_block *)head;
    struct sp_timed_line line = {.source = {.first_line = block->first_line, .line = block->line},
                                 .hits = (int64_t)block->hits,
                                 .time_ns = (int64_t)block->time_ns};
    const char **texts[] = {&line.source.region, &line.source.file, &line.source.function,
                            &line.source.text};
    const char *end = (const char *)block + head->size;
    const char *next = block->text;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        if (!memchr(next, '\0', (size_t)(end - next))) {
            snapshot->is_damaged = true;
            return;
        }
        *texts[i] = sp_pool_copy_text(kept, next);
        next += strlen(next) + 1;
    }
    sp_pool_append(&snapshot->scratch, &snapshot->lines, &snapshot->line_count, &line, sizeof line);
}
