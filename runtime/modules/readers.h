/* Calls the operations of reader.h on every module that has them. */
#ifndef SP_MODULES_READERS_H
#define SP_MODULES_READERS_H

#include "runtime/journal/tables.h"

/* Adds all of a journal's tables to its rank. If the journal has a block that nobody knows, the
 * rank is marked as damaged, so that its journals are kept. */
void sp_modules_read(struct sp_table_reading *reading);

void sp_modules_explain(struct sp_rank *rank, const struct sp_options *options);

#endif
