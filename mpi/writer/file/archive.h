/* Puts a profile in the folder of --archive, which many users may share. Not collective. */
#ifndef SP_WRITER_ARCHIVE_H
#define SP_WRITER_ARCHIVE_H

#include "mpi/writer/file/draft.h"

/* Copies a finished draft there, under a name that only this run has. It replaces the run's earlier
 * copy, appears whole or not at all, and is never written through a link. It is private, unless
 * the folder passes on its group or an ACL. */
int sp_archive_deposit(const struct sp_draft *draft, const struct sp_run_folder *folder,
                       struct sp_error *error);

#endif
