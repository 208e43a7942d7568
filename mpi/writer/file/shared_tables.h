/* Writes the shared tables: every member streams its own rows, in bounded pieces. */
#ifndef SP_WRITER_SHARED_TABLES_H
#define SP_WRITER_SHARED_TABLES_H

#include "mpi/writer/collect/share.h"
#include "mpi/writer/file/draft.h"

/* Collective. If not, member 0 warns. */
bool sp_shared_tables_can_compress(struct sp_team *team);

/* The most bytes that they can take. */
uint64_t sp_shared_tables_size(const struct sp_share *share, const struct sp_team *team,
                               bool compress);

/* Collective; fails on all members or none. Leaves the file closed. */
int sp_shared_tables_write(const struct sp_draft *draft, struct sp_team *team,
                           const struct sp_share *share, bool compress, struct sp_error *error);

#endif
