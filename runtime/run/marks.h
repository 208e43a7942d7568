/* Marks: empty files by which ranks tell each other how far they are. They take no disk blocks,
 * so they work on a full disk. No function uses the heap. Thread-safe. */
#ifndef SP_RUN_MARKS_H
#define SP_RUN_MARKS_H

#include <stdbool.h>

#include "runtime/run/layout.h"

/* Of a run. */
#define SP_MARK_CLOSED "closed" /* the ranks that are absent will never come */
#define SP_MARK_MERGED "merged" /* the file has all that the journals had when it was merged */
#define SP_MARK_LATE "late"     /* the journals hold more than the written file */
#define SP_MARK_SHED "shed"     /* a rank has warned that its program is out of reach */
#define SP_MARK_FAILED "failed" /* a rank has said that it failed */

/* Of a rank. */
#define SP_MARK_LEFT "left"       /* it has finished, and its journals are beside the output */
#define SP_MARK_WRITTEN "written" /* it took part in a collective write */

/* No rank looks at every other's marks: one mark sums up this many, level by level. */
enum { SP_MARKS_FAN_OUT = 16 };

/* Fail with EEXIST if the mark is there, so exactly one caller succeeds. */
int sp_run_mark(const struct sp_run_folder *folder, const char *mark);
int sp_rank_mark(const struct sp_run_folder *folder, int rank, const char *mark);

bool sp_run_has_mark(const struct sp_run_folder *folder, const char *mark);
bool sp_rank_has_mark(const struct sp_run_folder *folder, int rank, const char *mark);

void sp_run_unmark(const struct sp_run_folder *folder, const char *mark);

/* Warns, unless another rank of the run has said the same. Does not wait. */
void sp_run_warn_once(const struct sp_run_folder *folder, const char *text);

/* A mark that carries a few characters, which appear with it. It is a symbolic link, which NFS too
 * creates atomically; read it back to learn whose word holds. On a file system without such links
 * it is an empty file, whose word is "". */
int sp_word_publish(const char *path, const char *word);
int sp_word_read(const char *path, char *word, size_t size);

/* The same in a run's folder. */
int sp_run_publish_word(const struct sp_run_folder *folder, const char *mark, const char *word);
int sp_run_read_word(const struct sp_run_folder *folder, const char *mark, char *word, size_t size);

#endif
