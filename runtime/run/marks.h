/* Marks are the files by which the processes of a run coordinate outside MPI. They are empty, or
 * symbolic links, so they take no disk block and work on a full disk. This file lists every kind,
 * with the promise that needs it. No function uses the heap. Thread-safe. */
#ifndef SP_RUN_MARKS_H
#define SP_RUN_MARKS_H

#include <stdbool.h>

#include "runtime/run/layout.h"

/* The job is never harmed. */

/* Of a rank, with a round's number: the rank can write collectively, and with GATHERED so can all
 * below it in the tree. No message of ours is sent before all are; see rendezvous.h. */
#define SP_MARK_READY "ready-"
#define SP_MARK_GATHERED "gathered-"
/* Of a run, with a round's number: its value says whether the ranks write collectively. */
#define SP_MARK_VERDICT "verdict-"
/* Of a run: the ranks that are absent will never come, so nobody waits for them or joins it. */
#define SP_MARK_CLOSED "closed"
/* With the name of something that only one process may do: print a warning, start the last merge,
 * report the first failure, or use a socket's or a rank's counters. The first to make it does. */
#define SP_MARK_CLAIM "claim-"

/* The profile survives. */

/* Of a rank: it has finished, and its journals are beside the output. The last to leave merges.
 * With "-<n>", all of the n ranks from this one on have left. */
#define SP_MARK_LEFT "left"
/* Of a rank: it took part in a collective write, so its journals may go without a merge... */
#define SP_MARK_WRITTEN "written"
/* ...unless the run has this mark: its journals hold more than the written profile. */
#define SP_MARK_LATE "late"
/* Of a run: a merge is done, and has kept the journals only for ranks that have yet to come or to
 * leave. Ranks that failed wait for it, and a program's own run needs it to remove its journals. */
#define SP_MARK_MERGED "merged"
/* Of a run: merges take turns by locking this file. With "-" and more, the tasks of one merge tell
 * each other how far they are, so that no node removes journals that the profile lacks.
 * scope-job.sh removes some of those by name. */
#define SP_MARK_MERGING "merging"
/* Of a rank: what lies beside the output was copied from its node while it still ran. */
#define SP_MARK_INTERIM "merge-interim"

/* Numbers are true. */

/* Of a run: a rank has become a program that cannot be followed, so its silence is no crash. */
#define SP_MARK_UNFOLLOWED "shed"
/* Of a rank, with "on" or "off": a new process of the rank starts in this state. */
#define SP_MARK_SWITCHED "switched-"

/* No rank looks at every other's marks: one mark sums up this many, level by level. */
enum { SP_MARKS_FAN_OUT = 16 };

/* Both make a mark. They fail with EEXIST if it is there, so exactly one caller succeeds. */
int sp_run_mark(const struct sp_run_folder *folder, const char *mark);
int sp_rank_mark(const struct sp_run_folder *folder, int rank, const char *mark);

bool sp_run_has_mark(const struct sp_run_folder *folder, const char *mark);
bool sp_rank_has_mark(const struct sp_run_folder *folder, int rank, const char *mark);

void sp_run_unmark(const struct sp_run_folder *folder, const char *mark);

/* Claims a text. Returns false if another process of the run has claimed it before. */
bool sp_run_is_first_to_say(const struct sp_run_folder *folder, const char *text);

/* Warns, unless another rank of the run has said the same. Does not wait. */
void sp_run_warn_once(const struct sp_run_folder *folder, const char *text);

/* Makes a mark with a short value, which appears with it. It is a symbolic link, which NFS too
 * creates atomically; read it back to learn whose value holds. On a file system without such links
 * it is an empty file, whose value is "". Fails with EEXIST if the mark is there. */
int sp_mark_publish(const char *path, const char *value);
int sp_run_publish(const struct sp_run_folder *folder, const char *mark, const char *value);

/* Both read a mark's value, and fail if the mark is not there. */
int sp_mark_read(const char *path, char *value, size_t size);
int sp_run_read(const struct sp_run_folder *folder, const char *mark, char *value, size_t size);

#endif
