/* The tables of modules, and their blocks in a journal; see format.h.
 *
 * A module declares a table as a struct sp_table_description. The journal stores that struct as it
 * is, so the reader and the writer handle a table without knowing its module. */
#ifndef SP_JOURNAL_TABLE_FORMAT_H
#define SP_JOURNAL_TABLE_FORMAT_H

#include <stdbool.h>
#include <string.h>

#include "runtime/journal/format.h"

enum sp_table_kind {
    /* One row for each key. Past `capacity` keys, one more row holds the rest. */
    SP_TOTALS,
    /* Every row that was added. It is part of the timeline, and counts for --max-size. */
    SP_LOG,
    /* One row for each key and span of time. At `capacity` rows, the spans become twice as long.
     * The first column is the instant, with SP_MIN. It is kept only with a timeline. */
    SP_SERIES,
    SP_TABLE_KINDS
};

enum sp_meaning {
    SP_PLAIN,
    SP_PATH,     /* a key; the file has it as the two columns `lane` and `path` */
    SP_INSTANT,  /* given in ticks, and nanoseconds in the file */
    SP_DURATION, /* nanoseconds in the file */
    SP_STRING,   /* a key of totals */
    SP_CODE,     /* a key of totals: an address in code, and a row of /frames in the file */
    /* The rest is only for rows that a module's reader makes; see tables.h. */
    SP_SITE,   /* the index of a site of the rank: the columns `lane`, `path` and `stack` */
    SP_REGION, /* a region's name or NULL, and a row of /regions in the file */
    SP_MEANINGS
};

/* How two values make one. A negative value is unknown, and every fold skips it. */
enum sp_fold {
    SP_KEY,
    SP_SUM,
    SP_MIN,
    SP_MAX,
    SP_MEAN, /* a sum, which readers divide by the table's first SP_SUM */
    SP_FOLDS
};

enum sp_cell_type {
    SP_CELL_INT64,
    SP_CELL_INT32,
    SP_CELL_TICKS,    /* a duration that is given in ticks */
    SP_CELL_JOB_TIME, /* an instant that a module's reader has put on the job's time axis */
    SP_CELL_TYPES
};

enum { SP_MAX_COLUMNS = 16, SP_MAX_MODULE_TABLES = 32 };

/* Names have small letters, digits and underscores. Those of times end in _ns, and those of sizes
 * in _bytes. */
struct sp_column_description {
    char name[29]; /* "" after the last column */
    uint8_t meaning, fold, type;
};

struct sp_table_description {
    char module[16], name[32];
    char title[72]; /* a heading for users */
    uint32_t capacity;
    uint8_t kind;
    uint8_t is_private; /* only the module's reader uses it, so the file lacks it */
    char reserved[2];
    struct sp_column_description columns[SP_MAX_COLUMNS];
};

/* One value of a row. In a journal, a string or an address is the number of a TEXT block. That of
 * an address is "<address in the file, in hexadecimal> <build id> <file>". */
union sp_cell {
    int64_t number;
    struct {
        int32_t lane, node;
    } path;
    const char *string;
    const void *code;
    double mean; /* only for readers */
};

struct sp_table_block {
    struct sp_block block;
    uint32_t id;           /* counts from 0 in each journal */
    _Atomic uint32_t bank; /* whose rows count; a series joins its rows into the other one */
    struct sp_table_description description;
};

enum { SP_CELLS_PER_BLOCK = 510 };

/* Rows of totals or of a series. A row is the number of its updates, and then two copies of its
 * cells. An update writes the older copy and stores the number last, so a kill cannot tear a row.
 * The copy that counts is the number modulo 2. A row without updates is not in use. */
struct sp_rows_block {
    struct sp_block block;
    uint32_t table, bank;
    union sp_cell cells[SP_CELLS_PER_BLOCK];
};

static inline const union sp_cell *sp_row_cells(const union sp_cell *row, size_t width)
{
    return row + 1 + (uint64_t)row->number % 2 * width;
}

/* A log's newest rows are in a struct sp_window_block, whose chunk says how far it is filled. The
 * chunk's `lane` is this plus the table's id. The window is stale if the events file has a chunk
 * of its sequence number. */
enum { SP_TABLE_CHUNK = 1 << 29 };

static inline size_t sp_table_width(const struct sp_table_description *table)
{
    size_t width = 0;
    while (width < SP_MAX_COLUMNS && table->columns[width].name[0])
        width++;
    return width;
}

static inline bool sp_table_equals(const struct sp_table_description *one,
                                   const struct sp_table_description *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

/* The bytes of a log's row in the HDF5 file, which is what --max-size counts. */
static inline size_t sp_log_row_size(const struct sp_table_description *log)
{
    size_t size = sizeof(int32_t); /* the rank */
    for (size_t i = 0; i < sp_table_width(log); i++)
        size += log->columns[i].type == SP_CELL_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    return size;
}

static_assert(sizeof(union sp_cell) == 8, "the format is fixed");
static_assert(sizeof(struct sp_table_description) == 640, "the format is fixed");
static_assert(sizeof(struct sp_rows_block) == 4096, "the format is fixed");

#endif
