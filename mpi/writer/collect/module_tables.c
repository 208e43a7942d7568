#include "mpi/writer/collect/module_tables.h"

#include <string.h>

#include "mpi/writer/collect/rows.h"
#include "runtime/journal/tables.h"
#include "runtime/modules/descriptions.h"

/* Returns the next column. A mean and a string are copied like the numbers that they overlay. */
static const struct sp_column *put(char *row, const struct sp_column *column, int64_t value)
{
    if (column->type == SP_INT32)
        memcpy(row + column->offset, &(int32_t){(int32_t)value}, sizeof(int32_t));
    else
        memcpy(row + column->offset, &value, sizeof value);
    return column + 1;
}

static int put_row(const union sp_cell *cells, void *context)
{
    struct sp_sink *sink = context;
    const struct sp_numbered_rank *numbered = sink->numbered;
    const struct sp_table *table = sink->table;
    char row[SP_MOST_FILE_COLUMNS * sizeof(int64_t)] = {0};
    const struct sp_column *column = put(row, table->columns, numbered->rank->rank);
    for (const struct sp_column_description *it = table->description->columns; column->name; it++) {
        union sp_cell cell = *cells++;
        if (it->meaning == SP_PATH) {
            const struct sp_numbered_lane *lane =
                cell.path.lane < 0 ? NULL : &numbered->lanes[cell.path.lane];
            column = put(row, column, lane ? lane->number : -1);
            cell.number = lane && cell.path.node >= 0 ? lane->paths[cell.path.node] : -1;
        } else if (it->meaning == SP_SITE) {
            const struct sp_numbered_site *site = &numbered->sites[cell.number];
            column = put(row, put(row, column, site->lane), site->path);
            cell.number = site->stack;
        } else if (it->meaning == SP_CODE && cell.number >= 0) {
            cell.number = numbered->claiming_frames[cell.number];
        } else if (it->meaning == SP_INSTANT && cell.number >= 0) {
            cell.number -= numbered->origin_ns;
        }
        column = put(row, column, cell.number);
    }
    return sp_put_row(sink, row);
}

static void produce(struct sp_sink *sink)
{
    uint64_t count = (uint64_t)sink->numbered->rows[sink->table->id].count;
    sink->has_failed = sp_table_visit(sink->numbered->rank, sink->table->description, count,
                                      put_row, sink, sink->error) < 0;
}

static enum sp_column_type type_of(const struct sp_column_description *column)
{
    if (column->meaning == SP_STRING)
        return SP_TEXT;
    if (column->meaning == SP_PATH || column->meaning >= SP_CODE)
        return SP_INT32;
    return column->fold == SP_MEAN         ? SP_FLOAT64
           : column->type == SP_CELL_INT32 ? SP_INT32
                                           : SP_INT64;
}

static void add_table(struct sp_file_tables *tables)
{
    const struct sp_table_description *description =
        &tables->descriptions[tables->count - SP_TABLES];
    struct sp_column *columns = tables->columns[tables->count - SP_TABLES];
    struct sp_column *next = columns;
    *next++ = (struct sp_column){"rank", SP_INT32, 0};
    for (size_t i = 0; i < sp_table_width(description); i++) {
        int meaning = description->columns[i].meaning;
        if (meaning == SP_PATH || meaning == SP_SITE)
            *next++ = (struct sp_column){"lane", SP_INT32, 0};
        if (meaning == SP_SITE)
            *next++ = (struct sp_column){"path", SP_INT32, 0};
        *next++ =
            (struct sp_column){description->columns[i].name, type_of(&description->columns[i]), 0};
    }
    struct sp_table *table = &tables->each[tables->count];
    *table = (struct sp_table){.name = description->name,
                               .columns = columns,
                               .produce = produce,
                               .is_timeline = description->kind == SP_LOG,
                               .description = description,
                               .id = tables->count++};
    /* Shared rows are packed as in the file. The others hold pointers, so they are aligned. */
    bool is_packed = sp_table_is_shared(table);
    for (next = columns; next->name; next++) {
        next->offset = table->row_size;
        table->row_size += is_packed && next->type == SP_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    }
}

static bool is_taken(const struct sp_file_tables *tables, const char *name)
{
    for (int id = 0; id < tables->count; id++)
        if (strcmp(tables->each[id].name, name) == 0)
            return true;
    return strcmp(name, "ranks") == 0 || strcmp(name, "metadata") == 0;
}

static void offer(struct sp_file_tables *tables, const struct sp_table_description *description)
{
    if (tables->count == SP_MAX_TABLES || is_taken(tables, description->name))
        return;
    tables->descriptions[tables->count - SP_TABLES] = *description;
    add_table(tables);
}

/* Steps through the cells that are regions: NULL gives the first, and follows the last. */
static union sp_cell *next_region(const struct sp_rank_table *table, const union sp_cell *previous)
{
    size_t width = sp_table_width(&table->description);
    for (size_t at = previous ? (size_t)(previous - table->cells) + 1 : 0;
         width && at < table->cell_count; at++)
        if (table->description.columns[at % width].meaning == SP_REGION)
            return &table->cells[at];
    return NULL;
}

void sp_module_tables_name(const struct sp_numbered_rank *numbered, struct sp_catalog *catalog)
{
    for (const struct sp_rank_table *table = numbered->rank->tables; table; table = table->next) {
        if (!table->description.is_private)
            sp_catalog_add(catalog, SP_NAME_TABLE, &table->description, sizeof table->description);
        for (union sp_cell *cell = NULL; (cell = next_region(table, cell));)
            cell->number = cell->string ? sp_catalog_add(catalog, SP_NAME_REGION, cell->string,
                                                         strlen(cell->string))
                                        : -1;
    }
}

void sp_file_tables_agree(struct sp_file_tables *tables, struct sp_team *team,
                          const struct sp_catalog *catalog)
{
    memcpy(tables->each, sp_tables, sizeof sp_tables);
    tables->count = SP_TABLES;
    const struct sp_intern *recorded = &catalog->names[SP_NAME_TABLE];
    for (int32_t i = 0; team->member == 0 && i < (int32_t)recorded->count; i++)
        offer(tables, sp_intern_key(recorded, i, NULL));
    int count = tables->count;
    sp_team_broadcast(team, &count, sizeof count);
    sp_team_broadcast(team, tables->descriptions,
                      (size_t)(count - SP_TABLES) * sizeof *tables->descriptions);
    while (tables->count < count)
        add_table(tables);
    for (int module = 0; sp_module_descriptions[module]; module++)
        for (int i = 0; i < SP_TABLES_PER_MODULE && sp_module_descriptions[module]->tables[i]; i++)
            offer(tables, sp_module_descriptions[module]->tables[i]);
}

int sp_file_tables_find(const struct sp_file_tables *tables,
                        const struct sp_table_description *description)
{
    for (int id = SP_TABLES; id < tables->count; id++)
        if (sp_table_equals(tables->each[id].description, description))
            return id;
    return -1;
}

void sp_module_tables_renumber(struct sp_numbered_rank *numbered,
                               const struct sp_file_tables *tables,
                               const struct sp_renumbering *to_team)
{
    for (const struct sp_rank_table *table = numbered->rank->tables; table; table = table->next) {
        for (union sp_cell *cell = NULL; (cell = next_region(table, cell));)
            cell->number = sp_renumber(to_team, SP_NAME_REGION, (int32_t)cell->number);
        if (table->description.is_private || sp_file_tables_find(tables, &table->description) >= 0)
            continue;
        struct sp_error note;
        sp_fail(&note,
                "the profile has no place for this rank's table %s, whose name another table has",
                table->description.name);
        sp_rank_add_damage(numbered->rank, note.text);
    }
}
