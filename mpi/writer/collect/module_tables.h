/* The tables of modules, as the file has them. The writer knows them only by their descriptions. */
#ifndef SP_WRITER_MODULE_TABLES_H
#define SP_WRITER_MODULE_TABLES_H

#include "mpi/writer/collect/numbered_rank.h"
#include "mpi/writer/tables.h"

enum { SP_MOST_FILE_COLUMNS = SP_MAX_COLUMNS + 3 }; /* with `rank`, `lane` and `path` */

/* All tables of one profile, by id: those of sp_tables, and then those of modules. */
struct sp_file_tables {
    struct sp_table each[SP_MAX_TABLES];
    int count;
    struct sp_table_description descriptions[SP_MAX_MODULE_TABLES];
    struct sp_column columns[SP_MAX_MODULE_TABLES][SP_MOST_FILE_COLUMNS + 1];
};

/* Enters the rank's tables, and the regions in them, in the catalog. Not collective. */
void sp_module_tables_name(const struct sp_numbered_rank *numbered, struct sp_catalog *catalog);

/* Collective. Fills the zeroed `tables` from member 0's catalog, which is the team's, and with the
 * tables of our own modules that no rank has. Of those with one name, the first counts. */
void sp_file_tables_agree(struct sp_file_tables *tables, struct sp_team *team,
                          const struct sp_catalog *catalog);

/* Gives the regions in the rank's tables the team's numbers. Marks the rank as damaged if the file
 * has no place for one of its tables. */
void sp_module_tables_renumber(struct sp_numbered_rank *numbered,
                               const struct sp_file_tables *tables,
                               const struct sp_renumbering *to_team);

/* Returns the id of a module's table, or -1. */
int sp_file_tables_find(const struct sp_file_tables *tables,
                        const struct sp_table_description *description);

#endif
