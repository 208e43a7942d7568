#include "runtime/record/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/record/windows.h"
#include "runtime/stacks/binaries.h"

enum { LONGEST_SPAN_BITS = 63 };

struct bank {
    struct sp_intern keys; /* a key's number is its row's */
    struct sp_rows_block **blocks;
};

struct sp_open_table {
    struct sp_open_table *next;
    struct sp_recording *recording;
    const struct sp_table_description *description;
    struct sp_table_block *block;
    uint32_t id;
    size_t width, rows_per_block;

    pthread_mutex_t lock; /* for the rest */
    struct bank banks[2];
    uint32_t bank;
    int span_bits; /* a span of a series has 2 to this power ticks */
    struct sp_window_block *window;
    uint32_t sequence, words;
};

static void destroy_tables(struct sp_open_table *table)
{
    for (struct sp_open_table *next; table; table = next) {
        next = table->next;
        for (int bank = 0; bank < 2; bank++) {
            sp_intern_clear(&table->banks[bank].keys);
            free((void *)table->banks[bank].blocks);
        }
        free(table);
    }
}

static struct sp_open_table *find_table(const struct sp_recording *recording,
                                        const struct sp_table_description *description)
{
    struct sp_open_table *table = recording->tables;
    while (table && table->description != description)
        table = table->next;
    return table;
}

/* The caller holds the recording's lock. */
static struct sp_open_table *create_table(struct sp_recording *recording,
                                          const struct sp_table_description *description)
{
    struct sp_open_table *table = calloc(1, sizeof *table);
    if (!table ||
        !(table->block = sp_store_allocate(&recording->store, sizeof *table->block, NULL))) {
        free(table);
        return NULL;
    }
    table->next = recording->tables;
    table->recording = recording;
    table->description = description;
    table->width = sp_table_width(description);
    table->rows_per_block = SP_CELLS_PER_BLOCK / (1 + 2 * table->width);
    table->block->id = table->id = table->next ? table->next->id + 1 : 0;
    table->block->description = *description;
    table->lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    sp_block_publish(&table->block->block, SP_BLOCK_TABLE);
    recording->destroy_tables = destroy_tables;
    recording->tables = table;
    return table;
}

static struct sp_open_table *open_table(struct sp_recording *recording,
                                        const struct sp_table_description *description)
{
    struct sp_open_table *table = find_table(recording, description);
    if (table)
        return table;
    pthread_mutex_lock(&recording->lock);
    if (!(table = find_table(recording, description)))
        table = create_table(recording, description);
    pthread_mutex_unlock(&recording->lock);
    return table;
}

/* Returns NULL for lack of memory. */
static union sp_cell *row_at(struct sp_open_table *table, uint32_t bank, size_t number)
{
    struct sp_rows_block ***blocks = &table->banks[bank].blocks;
    size_t most = table->description->capacity / table->rows_per_block + 1;
    if (!*blocks && !(*blocks = (struct sp_rows_block **)calloc(most, sizeof(void *))))
        return NULL;
    struct sp_rows_block **block = &(*blocks)[number / table->rows_per_block];
    if (!*block) {
        if (!(*block = sp_recording_allocate(table->recording, sizeof **block)))
            return NULL;
        (*block)->table = table->id;
        (*block)->bank = bank;
        sp_block_publish(&(*block)->block, SP_BLOCK_ROWS);
    }
    return (*block)->cells + number % table->rows_per_block * (1 + 2 * table->width);
}

static int64_t fold(enum sp_fold how, int64_t known, int64_t more)
{
    if (how == SP_KEY || more < 0)
        return known;
    if (known < 0)
        return more;
    if (how == SP_MIN || how == SP_MAX)
        return (more < known) == (how == SP_MIN) ? more : known;
    return (int64_t)((uint64_t)known + (uint64_t)more);
}

/* `known` is the row's cells, or those that a new row starts with. */
static void update_row(const struct sp_open_table *table, union sp_cell *row,
                       const union sp_cell *known, const union sp_cell *more)
{
    uint64_t updates = (uint64_t)row->number + 1;
    union sp_cell *next = row + 1 + updates % 2 * table->width;
    for (size_t i = 0; i < table->width; i++)
        next[i].number = fold(table->description->columns[i].fold, known[i].number, more[i].number);
    atomic_thread_fence(memory_order_release);
    row->number = (int64_t)updates;
}

/* The next two return the number of a text in the journal, or -1. */
static int store_string(struct sp_recording *recording, const char *string)
{
    return *string ? sp_recording_add_text(recording, string, NULL) : -1;
}

static int store_code(struct sp_recording *recording, const void *code)
{
    const struct sp_binary *binary = sp_binary_at(&(struct sp_peeker){0}, (uintptr_t)code);
    char *text;
    if (!binary || asprintf(&text, "%" PRIxPTR " %s %s", (uintptr_t)code - binary->bias,
                            binary->build_id, binary->file) < 0)
        return -1;
    int number = sp_recording_add_text(recording, text, NULL);
    free(text);
    return number;
}

/* `keys` is NULL for the row that holds the rest. */
static void start_row(const struct sp_open_table *table, union sp_cell *first,
                      const union sp_cell *keys)
{
    for (size_t i = 0; i < table->width; i++) {
        const struct sp_column_description *column = &table->description->columns[i];
        first[i].number = -1;
        if (keys && column->meaning == SP_STRING)
            first[i].number = store_string(table->recording, keys[i].string);
        else if (keys && column->meaning == SP_CODE)
            first[i].number = store_code(table->recording, keys[i].code);
        else if (keys && column->fold == SP_KEY)
            first[i] = keys[i];
    }
}

/* Returns the key's size in bytes. */
static size_t make_key(const struct sp_open_table *table, uint64_t *key, const union sp_cell *cells)
{
    size_t count = 0;
    if (table->description->kind == SP_SERIES)
        key[count++] =
            ((uint64_t)cells->number - table->recording->start_ticks) >> table->span_bits;
    for (size_t i = 0; i < table->width; i++) {
        if (table->description->columns[i].meaning == SP_STRING)
            key[count++] = sp_hash(cells[i].string, strlen(cells[i].string));
        else if (table->description->columns[i].fold == SP_KEY)
            key[count++] = (uint64_t)cells[i].number;
    }
    return count * sizeof *key;
}

static int fold_into(struct sp_open_table *table, uint32_t bank, const union sp_cell *cells)
{
    struct sp_intern *keys = &table->banks[bank].keys;
    uint64_t key[SP_MAX_COLUMNS + 1];
    size_t size = make_key(table, key, cells);
    int32_t number = sp_intern_find(keys, key, size);
    bool is_rest = number < 0 && keys->count >= table->description->capacity;
    if (number < 0)
        number = sp_intern_add(keys, key, is_rest ? 0 : size);
    union sp_cell *row = number < 0 ? NULL : row_at(table, bank, (size_t)number);
    if (!row)
        return -1;
    union sp_cell first[SP_MAX_COLUMNS];
    if (row->number == 0)
        start_row(table, first, is_rest ? NULL : cells);
    update_row(table, row, row->number ? sp_row_cells(row, table->width) : first, cells);
    return 0;
}

/* The rows are joined into the other bank, which takes over only once it has them all. */
static int double_spans(struct sp_open_table *table)
{
    uint32_t other = !table->bank;
    for (size_t i = 0; i < table->banks[other].keys.count; i++) {
        union sp_cell *row = row_at(table, other, i);
        if (row)
            row->number = 0;
    }
    sp_intern_clear(&table->banks[other].keys);
    table->span_bits++;
    for (size_t i = 0; i < table->banks[table->bank].keys.count; i++) {
        const union sp_cell *row = row_at(table, table->bank, i);
        if (row && row->number && fold_into(table, other, sp_row_cells(row, table->width)) < 0)
            return -1;
    }
    table->block->bank = table->bank = other;
    return 0;
}

static int add_to_series(struct sp_open_table *table, const union sp_cell *cells)
{
    while (table->banks[table->bank].keys.count >= table->description->capacity &&
           table->span_bits < LONGEST_SPAN_BITS)
        if (double_spans(table) < 0)
            return -1;
    return fold_into(table, table->bank, cells);
}

static int append_to_log(struct sp_open_table *table, const union sp_cell *cells)
{
    struct sp_window_block *window = table->window;
    if (!window) {
        if (!(window = table->window = sp_recording_allocate(table->recording, sizeof *window)))
            return -1;
        window->chunk.lane = SP_TABLE_CHUNK + table->id;
        sp_block_publish(&window->block, SP_BLOCK_LOG_WINDOW);
    }
    if (table->words + table->width > SP_SPOOL_WORDS) {
        uint64_t bytes = table->words / table->width * sp_log_row_size(table->description);
        window->chunk =
            (struct sp_chunk){SP_TABLE_CHUNK + table->id, table->sequence, table->words, 0};
        /* A timeline that stops says why by itself. */
        if (sp_recording_spool(table->recording, window, bytes / SP_FILE_EVENT_SIZE) < 0)
            return 0;
        window->chunk.words = table->words = 0;
        atomic_thread_fence(memory_order_release);
        window->chunk.sequence = ++table->sequence;
    }
    memcpy(window->words + table->words, cells, table->width * sizeof *cells);
    atomic_thread_fence(memory_order_release);
    window->chunk.words = table->words += table->width;
    return 0;
}

void sp_table_add(struct sp_recording *recording, const struct sp_table_description *table,
                  const union sp_cell *cells)
{
    if (recording->sealed || (table->kind != SP_TOTALS && !recording->keeps_timeline))
        return;
    struct sp_open_table *open = open_table(recording, table);
    int result = -1;
    if (open) {
        /* This thread has the lock already if a signal handler has called exit() meanwhile. */
        if (pthread_mutex_lock(&open->lock) != 0)
            return;
        result = table->kind == SP_LOG      ? append_to_log(open, cells)
                 : table->kind == SP_SERIES ? add_to_series(open, cells)
                                            : fold_into(open, 0, cells);
        pthread_mutex_unlock(&open->lock);
    }
    if (result < 0)
        sp_recording_report(recording, SP_TROUBLE_TABLES,
                            "memory ran out, so rows of the table %s are missing", table->name);
}
