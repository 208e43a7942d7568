#include "mpi/writer/collect/line_rows.h"

#include <stdlib.h>

#include "mpi/writer/collect/rows.h"

int sp_name_lines(struct sp_numbered_rank *numbered, struct sp_catalog *catalog)
{
    numbered->source_lines = calloc(numbered->rank->line_count + 1, sizeof *numbered->source_lines);
    for (size_t i = 0; numbered->source_lines && i < numbered->rank->line_count; i++) {
        const struct sp_source_line *line = &numbered->rank->lines[i].source;
        struct sp_buffer key = {0};
        sp_buffer_put_text(&key, line->region);
        sp_buffer_put_text(&key, line->file);
        sp_buffer_put_text(&key, line->function);
        sp_buffer_put_text(&key, line->text);
        sp_buffer_put_number(&key, line->first_line);
        sp_buffer_put_number(&key, line->line);
        numbered->source_lines[i] = sp_catalog_add_built(catalog, SP_NAME_SOURCE_LINE, &key);
    }
    return numbered->source_lines ? 0 : -1;
}

struct sp_source_line sp_named_line(const struct sp_catalog *catalog, int32_t number)
{
    const char *key = sp_intern_key(&catalog->names[SP_NAME_SOURCE_LINE], number, NULL);
    struct sp_source_line line;
    line.region = sp_take_text(&key);
    line.file = sp_take_text(&key);
    line.function = sp_take_text(&key);
    line.text = sp_take_text(&key);
    line.first_line = (int32_t)sp_take_number(&key);
    line.line = (int32_t)sp_take_number(&key);
    return line;
}

void sp_produce_lines(struct sp_sink *sink)
{
    const struct sp_numbered_rank *numbered = sink->numbered;
    for (size_t i = 0; i < numbered->rank->line_count; i++) {
        const struct sp_timed_line *line = &numbered->rank->lines[i];
        struct sp_line_row row = {numbered->rank->rank, numbered->source_lines[i], line->hits,
                                  line->time_ns};
        if (row.hits > 0)
            sp_put_row(sink, &row);
    }
}
