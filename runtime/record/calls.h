/* Entering and leaving regions. Thread-safe. The functions return an enum sp_status and keep errno.
 * calls.c also defines sp_begin() and sp_end(), which name no channel. */
#ifndef SP_RECORD_CALLS_H
#define SP_RECORD_CALLS_H

#include "runtime/plugins/counters.h"
#include "runtime/record/routes.h"

/* sp_begin() and sp_end() for calls that name a channel, which is not NULL. */
int sp_calls_begin(const struct sp_channel *named, int region);
int sp_calls_end(const struct sp_channel *named, int region);

/* Ends the innermost traced calls that began after `ticks`. `named` may be NULL. */
void sp_calls_end_traced(const struct sp_channel *named, uint64_t ticks);

/* Repeats every call to `markers`, or to nothing with NULL. Set it before the first call. */
void sp_calls_mirror(const struct sp_marker_plugin *markers);

#endif
