/* What a merge does with the journals on the node where it runs. Not collective. */
#ifndef SP_MERGE_STAGING_H
#define SP_MERGE_STAGING_H

#include "mpi/writer/request.h"

enum sp_stage {
    SP_STAGE_STATISTICS, /* copies all but the events, which are nearly all of the bytes */
    SP_STAGE_COPY,
    SP_STAGE_MOVE, /* copies, and removes those of the ranks that are over */
};

/* Puts this task's share of the node's journals beside the output. Warns if it fails. */
int sp_stage_node(const struct sp_write_request *request, const struct sp_job *task,
                  enum sp_stage stage);

/* Whether this node has the journals of every rank under --journal-dir. */
bool sp_node_has_all_ranks(const struct sp_run_folder *folder);

/* Whether the events that this node sees take a noticeable time to write. */
bool sp_timeline_is_large(const struct sp_run_folder *folder);

#endif
