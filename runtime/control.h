/* How a language binding controls what is recorded, describes it, and looks at it. Not installed.
 * Thread-safe, not collective, and errno is kept. */
#ifndef SP_CONTROL_H
#define SP_CONTROL_H

#include <stddef.h>

#include "runtime/bindings.h"
#include "runtime/wrapped_calls.h"

/* `named` below is this for the calls of sp_run_begin(), and NULL for those of sp_begin(). */
SP_PRIVATE const struct sp_channel *sp_run_channel(const struct sp_run *run);

/* Sets whether `run`, or with NULL the launcher's run, records wrapped calls of this class from now
 * on. Returns whether it did. One thread at a time. */
SP_PRIVATE bool sp_run_record_calls(struct sp_run *run, enum sp_call_class class, bool is_wanted);

/* The folder and the rank of what `run`, or with NULL the launcher's run, has not yet written.
 * Returns false if there is nothing. */
struct sp_run_folder;
SP_PRIVATE bool sp_run_journals(const struct sp_run *run, struct sp_run_folder *folder, int *rank);

/* From now on, regions with one of these comma-separated tags are recorded only by runs that ask
 * for them. Replaces the earlier list, of which it must have every tag. */
SP_PRIVATE void sp_set_opt_in_tags(const char *tags);

/* Replaces a region's tags, for the runs that have not yet recorded it. */
SP_PRIVATE void sp_region_retag(int id, const char *tags);

/* While paused, calls that begin are not recorded, on any thread. Those that are open go on. A
 * named run is paused without the launcher's. */
SP_PRIVATE void sp_set_paused(const struct sp_channel *named, bool is_paused);

/* Adds to (*calls)[region] the completed calls that `run`, or with NULL the launcher's run, has not
 * yet written. The array is the caller's, and grows by realloc(). Returns an enum sp_status. */
SP_PRIVATE int sp_run_count_calls(const struct sp_run *run, uint64_t **calls, size_t *length);

/* The longest text, in bytes, of metadata or source that is kept whole. */
enum { SP_MAX_ANNOTATION = 16384 };

/* The calls that this thread begins from now on have this JSON object as their metadata, or with
 * NULL none. `key` is a hash of it, and 0 for NULL; repeating the current one is quick. */
SP_PRIVATE void sp_annotate(const struct sp_channel *named, const char *json, uint64_t key);

/* Adds to the metadata of this thread's innermost call, if that is one of `region`. */
SP_PRIVATE void sp_annotate_call(const struct sp_channel *named, int region, const char *json);

/* Keeps a region's source text in what `run` has not yet written. */
SP_PRIVATE void sp_run_keep_source(struct sp_run *run, int region, const char *text);

#endif
