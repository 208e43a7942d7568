/* Where a rank records if its output's file system is not safe to map, such as a file server's:
 *
 *     <place>/scope-profiler-<uid>/<hash of the output>-<run id>/rank-<N>/
 *
 * The link `mirror` in there leads to the rank's folder beside the output. Thread-safe: no function
 * uses the heap or keeps state. */
#ifndef SP_RUN_NODE_FOLDER_H
#define SP_RUN_NODE_FOLDER_H

#include "runtime/run/layout.h"

#define SP_MIRROR_LINK "mirror"

/* The places are numbered from 1, the best first. */
enum { SP_NODE_PLACES = 2 };

/* Fills in folder->local from its `node_place`, `output_hash` and `id`. */
int sp_node_folder_locate(struct sp_run_folder *folder);

/* How often the observer copies a rank's statistics beside the output; 0 if ranks record there. */
int sp_node_folder_copy_period_ms(const struct sp_run_folder *folder);

/* Whether a folder is there, and this user's alone. */
bool sp_node_folder_is_own(const char *path);

/* Whether this node has the run's folder->local. */
bool sp_node_folder_exists(const struct sp_run_folder *folder);

/* Creates the rank's folder in folder->local, unless it is there. */
int sp_node_folder_make(const struct sp_run_folder *folder, int rank);

/* Sets `node_place` and `local`, and creates the rank's folder there. If no place serves, it leaves
 * `folder` as it was. */
void sp_node_folder_choose(struct sp_run_folder *folder, int rank, int ranks_on_node);

#endif
