#include "runtime/modules/readers.h"

#include "module_list.h"
#include "runtime/modules/reader.h"

#define DECLARE(name) extern const struct sp_module_reader sp_##name##_reader;
#define LIST(name) &sp_##name##_reader,

SP_MODULE_READERS(DECLARE)

static const struct sp_module_reader *const readers[] = {SP_MODULE_READERS(LIST) NULL};

static bool read_block(struct sp_table_reading *reading, const struct sp_block *block)
{
    for (int i = 0; readers[i]; i++)
        if (readers[i]->read_block && readers[i]->read_block(reading, block))
            return true;
    return false;
}

void sp_modules_read(struct sp_table_reading *reading)
{
    bool knows_all = sp_tables_read(reading);
    for (size_t i = 0; i < reading->snapshot->other_block_count; i++)
        knows_all &= read_block(reading, reading->snapshot->other_blocks[i]);
    if (!knows_all)
        sp_rank_add_damage(reading->rank,
                           "a journal has blocks that scope-profiler " PACKAGE_VERSION " does not "
                           "know; merge it again with the version that ran the job");
}

void sp_modules_explain(struct sp_rank *rank, const struct sp_options *options)
{
    for (int i = 0; readers[i]; i++)
        if (readers[i]->explain)
            readers[i]->explain(rank, options);
}
