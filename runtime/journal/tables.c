#include "runtime/journal/tables.h"

#include <stdlib.h>
#include <string.h>

static bool is_name(const char *name, size_t size)
{
    return memchr(name, '\0', size) && name[0] &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static bool is_known_column(const struct sp_table_description *table, size_t index)
{
    const struct sp_column_description *column = &table->columns[index];
    bool is_text = column->meaning == SP_STRING || column->meaning == SP_CODE;
    if (!is_name(column->name, sizeof column->name) || column->meaning >= SP_SITE ||
        column->fold >= SP_FOLDS || column->type >= SP_CELL_JOB_TIME ||
        (is_text && (table->kind != SP_TOTALS || column->fold != SP_KEY)) ||
        (column->fold == SP_MEAN && column->meaning == SP_INSTANT) ||
        (column->meaning == SP_PATH) != (strcmp(column->name, "path") == 0))
        return false;
    for (size_t i = 0; i < index; i++)
        if (strcmp(table->columns[i].name, column->name) == 0)
            return false;
    return strcmp(column->name, "rank") != 0 && strcmp(column->name, "lane") != 0;
}

static bool is_known(const struct sp_table_description *table)
{
    size_t width = sp_table_width(table);
    for (size_t i = 0; i < width; i++)
        if (!is_known_column(table, i))
            return false;
    return width > 0 && table->kind < SP_TABLE_KINDS && is_name(table->name, sizeof table->name) &&
           is_name(table->module, sizeof table->module) &&
           memchr(table->title, '\0', sizeof table->title);
}

/* Returns NULL for lack of memory. */
static struct sp_rank_table *table_of(struct sp_table_reading *reading,
                                      const struct sp_table_description *description)
{
    struct sp_rank *rank = reading->rank;
    struct sp_rank_table **link = reading->tables ? &reading->tables : &rank->tables;
    for (; *link; link = &(*link)->next)
        if (reading->tables && sp_table_equals(&(*link)->description, description))
            return *link;
    size_t lane_count = reading->snapshot->lane_count;
    struct sp_rank_table *table = sp_pool_allocate(rank->pool, 1, sizeof *table);
    int32_t *lanes = sp_pool_allocate(rank->pool, lane_count + 1, sizeof *lanes);
    if (!table || !lanes)
        return NULL;
    memset(lanes, -1, lane_count * sizeof *lanes);
    for (size_t i = reading->first_lane; i < reading->end_lane; i++)
        lanes[rank->lanes[i].id_in_journal] = (int32_t)i;
    *table = (struct sp_rank_table){.description = *description,
                                    .scale = reading->scale,
                                    .lanes = lanes,
                                    .lane_count = lane_count,
                                    .chunks.file = reading->role->events_file};
    if (!reading->tables)
        reading->tables = table;
    return *link = table;
}

void sp_tables_add_row(struct sp_table_reading *reading, const struct sp_table_description *table,
                       const union sp_cell *cells)
{
    struct sp_rank_table *own = table_of(reading, table);
    if (!own || (table->kind != SP_TOTALS && !reading->role->events_file))
        return;
    for (size_t i = 0; i < sp_table_width(table); i++)
        SP_POOL_APPEND(reading->rank->pool, own->cells, own->cell_count, cells[i]);
    own->row_count++;
}

void sp_tables_add_log(struct sp_table_reading *reading, const struct sp_table_description *table,
                       const struct sp_block *window)
{
    const struct sp_window_block *newest = (const struct sp_window_block *)window;
    struct sp_rank_table *own = table_of(reading, table);
    if (!own || !reading->role->events_file || window->size != sizeof *newest)
        return;
    const struct sp_snapshot *snapshot = reading->snapshot;
    size_t width = sp_table_width(table);
    for (size_t i = 0; i < snapshot->log_chunk_count; i++) {
        const struct sp_log_chunk *chunk = &snapshot->log_chunks[i];
        if (chunk->head.lane != (newest->chunk.lane | SP_TABLE_CHUNK))
            continue;
        SP_POOL_APPEND(reading->rank->pool, own->chunks.offsets, own->chunks.count, chunk->offset);
        own->row_count += chunk->head.words / width;
    }
    if (newest->chunk.sequence < own->chunks.count || newest->chunk.words > SP_WINDOW_WORDS)
        return;
    for (size_t at = 0; at + width <= newest->chunk.words; at += width)
        sp_tables_add_row(reading, table, (const union sp_cell *)newest->words + at);
}

/* Returns the index of a new stack frame of the rank, or -1. */
static int64_t add_code(struct sp_rank *rank, const char *text)
{
    char *build_id;
    uint64_t address = strtoull(text, &build_id, 16);
    const char *file = *build_id++ == ' ' ? strchr(build_id, ' ') : NULL;
    struct sp_code *code = file ? sp_pool_allocate(rank->pool, 1, sizeof *code) : NULL;
    char *name = code ? sp_pool_allocate(rank->pool, (size_t)(file - build_id) + 1, 1) : NULL;
    if (!name)
        return -1;
    *code = (struct sp_code){.file = file + 1,
                             .name = memcpy(name, build_id, (size_t)(file - build_id))};
    struct sp_stack_frame frame = {-1, code, address};
    SP_POOL_APPEND(rank->pool, rank->stack_frames, rank->stack_frame_count, frame);
    return (int64_t)rank->stack_frame_count - 1;
}

static void read_rows(struct sp_table_reading *reading, const struct sp_table_description *table,
                      const struct sp_rows_block *block)
{
    const struct sp_snapshot *snapshot = reading->snapshot;
    size_t width = sp_table_width(table);
    for (size_t at = 0; at + 1 + 2 * width <= SP_CELLS_PER_BLOCK; at += 1 + 2 * width) {
        if (block->cells[at].number == 0)
            continue;
        union sp_cell cells[SP_MAX_COLUMNS];
        memcpy(cells, sp_row_cells(&block->cells[at], width), width * sizeof *cells);
        for (size_t i = 0; i < width; i++) {
            uint64_t number = (uint64_t)cells[i].number;
            const char *text = number < snapshot->text_count ? snapshot->texts[number] : "";
            if (table->columns[i].meaning == SP_STRING)
                cells[i].string = text;
            else if (table->columns[i].meaning == SP_CODE)
                cells[i].number = add_code(reading->rank, text);
        }
        sp_tables_add_row(reading, table, cells);
    }
}

static void read_table(struct sp_table_reading *reading, const struct sp_table_block *table)
{
    const struct sp_snapshot *snapshot = reading->snapshot;
    for (size_t i = 0; i < snapshot->table_block_count; i++) {
        const struct sp_block *block = snapshot->table_blocks[i];
        const struct sp_rows_block *rows = (const void *)block;
        const struct sp_window_block *window = (const void *)block;
        if (block->type == SP_BLOCK_ROWS && block->size >= sizeof *rows &&
            rows->table == table->id && rows->bank == table->bank)
            read_rows(reading, &table->description, rows);
        else if (block->type == SP_BLOCK_LOG_WINDOW && table->description.kind == SP_LOG &&
                 window->chunk.lane == SP_TABLE_CHUNK + table->id)
            sp_tables_add_log(reading, &table->description, block);
    }
}

bool sp_tables_read(struct sp_table_reading *reading)
{
    bool knows_all = true;
    for (size_t i = 0; i < reading->snapshot->table_block_count; i++) {
        const struct sp_table_block *table = (const void *)reading->snapshot->table_blocks[i];
        if (table->block.type != SP_BLOCK_TABLE)
            continue;
        if (table->block.size >= sizeof *table && is_known(&table->description))
            read_table(reading, table);
        else
            knows_all = false;
    }
    return knows_all;
}

struct visit {
    const struct sp_rank *rank;
    const struct sp_rank_table *table;
    uint64_t left;
    sp_row_visitor *visitor;
    void *context;
};

static union sp_cell place_path(const struct visit *visit, union sp_cell cell)
{
    const struct sp_rank_table *table = visit->table;
    int32_t lane = (size_t)cell.path.lane < table->lane_count ? table->lanes[cell.path.lane] : -1;
    bool has_node = lane >= 0 && (size_t)cell.path.node < visit->rank->lanes[lane].path_count;
    return (union sp_cell){.path = {lane, has_node ? cell.path.node : -1}};
}

static int64_t weight_of(const struct sp_table_description *table, const union sp_cell *cells)
{
    for (size_t i = 0; i < sp_table_width(table); i++)
        if (table->columns[i].fold == SP_SUM)
            return cells[i].number;
    return 0;
}

static union sp_cell convert(const struct visit *visit, const union sp_cell *cells, size_t index)
{
    const struct sp_rank_table *table = visit->table;
    const struct sp_column_description *column = &table->description.columns[index];
    union sp_cell cell = cells[index];
    if (column->meaning == SP_PATH)
        return place_path(visit, cell);
    if (column->meaning >= SP_STRING || column->type == SP_CELL_JOB_TIME)
        return cell;
    if (column->meaning == SP_INSTANT && cell.number >= 0)
        cell.number = sp_scale_instant(&table->scale, (uint64_t)cell.number);
    else if (column->type == SP_CELL_TICKS && cell.number >= 0)
        cell.number = sp_scale_span(&table->scale, cell.number);
    else if (column->type == SP_CELL_INT32)
        cell.number = (int32_t)cell.number;
    if (column->fold == SP_MEAN) {
        int64_t weight = weight_of(&table->description, cells);
        cell.mean = weight > 0 && cell.number >= 0 ? (double)cell.number / (double)weight : -1;
    }
    return cell;
}

static int visit_cells(const uint64_t *words, size_t count, void *context)
{
    struct visit *visit = context;
    const union sp_cell *cells = (const union sp_cell *)words;
    size_t width = sp_table_width(&visit->table->description);
    for (size_t at = 0; at + width <= count && visit->left > 0; at += width, visit->left--) {
        union sp_cell row[SP_MAX_COLUMNS];
        for (size_t i = 0; i < width; i++)
            row[i] = convert(visit, cells + at, i);
        if (visit->visitor(row, visit->context) < 0)
            return -1;
    }
    return visit->left == 0;
}

int sp_table_visit(const struct sp_rank *rank, const struct sp_table_description *table,
                   uint64_t count, sp_row_visitor *visitor, void *context, struct sp_error *error)
{
    for (const struct sp_rank_table *own = rank->tables; own && count > 0; own = own->next) {
        if (!sp_table_equals(&own->description, table))
            continue;
        struct visit visit = {rank, own, count < own->row_count ? count : own->row_count, visitor,
                              context};
        count -= visit.left;
        if (sp_chunks_visit(&own->chunks, (const uint64_t *)own->cells, own->cell_count,
                            visit_cells, &visit, error) < 0)
            return -1;
    }
    return 0;
}
