#include "mpi/writer/summary/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "mpi/writer/text.h"

struct sp_word sp_format_count(int64_t count)
{
    struct sp_word word = {""};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, (uint64_t)count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            word.text[to++] = ',';
        word.text[to++] = digits[from];
    }
    return word;
}

struct sp_word sp_format_rank(int rank)
{
    struct sp_word word;
    snprintf(word.text, sizeof word.text, "%d", rank);
    return word;
}

/* At least three significant digits, in the largest unit that leaves one before the point. */
static struct sp_word format_scaled(double value, double step, const char *const *units)
{
    struct sp_word word;
    bool is_scaled = false;
    for (; value >= step - 0.5 && units[1]; units++) {
        value /= step;
        is_scaled = true;
    }
    int decimals = is_scaled ? (value < 99.95) + (value < 9.995) : 0;
    snprintf(word.text, sizeof word.text, "%.*f %s", decimals, value, *units);
    return word;
}

struct sp_word sp_format_time(double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return format_scaled(ns, 1000, units);
}

struct sp_word sp_format_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    return format_scaled((double)bytes, 1024, units);
}

struct sp_word sp_format_value(double value)
{
    struct sp_word word = {"-"};
    if (isnan(value))
        return word;
    if (value >= 999.95 && value < 1e12)
        return sp_format_count(llround(value));
    snprintf(word.text, sizeof word.text, "%.4g", value);
    return word;
}

const char *sp_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

struct cell {
    size_t offset;
    int size, width;
};

void sp_grid_add(struct sp_grid *grid, int indent, const char *text)
{
    enum { MAX_WIDTH = 56 };
    struct cell cell = {.offset = grid->texts.size};
    sp_buffer_print(&grid->texts, "%*s", indent, "");
    cell.width = indent + sp_text_put_printable(&grid->texts, text, MAX_WIDTH - indent);
    cell.size = (int)(grid->texts.size - cell.offset);
    sp_buffer_put(&grid->cells, &cell, sizeof cell);
}

static void print_row(const struct sp_grid *grid, const struct cell *row, const int *widths,
                      struct sp_buffer *out)
{
    int blanks = 0; /* owed to the next cell that has text */
    bool is_blank = true;
    for (int column = 0; column < grid->columns; column++) {
        int padding = widths[column] - row[column].width;
        blanks += 2 + (column > 0 ? padding : 0);
        if (row[column].size > 0) {
            sp_buffer_print(out, "%*s%.*s", blanks, "", row[column].size,
                            grid->texts.data + row[column].offset);
            blanks = 0;
            is_blank = false;
        }
        blanks += column == 0 ? padding : 0;
    }
    if (!is_blank)
        sp_buffer_print(out, "\n");
}

void sp_grid_finish(struct sp_grid *grid, struct sp_buffer *out)
{
    const struct cell *cells = (const struct cell *)grid->cells.data;
    size_t count = grid->cells.size / sizeof *cells;
    size_t columns = (size_t)grid->columns;
    int *widths = calloc(columns, sizeof *widths);
    if (widths && !grid->texts.failed && !grid->cells.failed) {
        for (size_t i = 0; i < count; i++)
            if (cells[i].width > widths[i % columns])
                widths[i % columns] = cells[i].width;
        for (size_t i = 0; i + columns <= count; i += columns)
            print_row(grid, &cells[i], widths, out);
    } else {
        out->failed = true;
    }
    free(widths);
    sp_buffer_clear(&grid->texts);
    sp_buffer_clear(&grid->cells);
}
