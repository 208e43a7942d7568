/* A recording's windows of events and messages, and their way into its events file. A window is in
 * the journal, and lasts as long as the recording. Thread-safe. */
#ifndef SP_RECORD_WINDOWS_H
#define SP_RECORD_WINDOWS_H

#include "runtime/record/recording.h"

/* Whether a new thread should start with a whole window, and not with a small one that grows. */
bool sp_recording_affords_whole_window(struct sp_recording *recording);

/* Takes a window whose block has `size` bytes, or gives one back. Whole windows are used again, so
 * that threads which come and go need few. */
struct sp_window sp_recording_take_window(struct sp_recording *recording, size_t size);
void sp_recording_return_window(struct sp_recording *recording, struct sp_window window);

/* Appends a window of `events` events to the journal. After a failure, which is reported, or at
 * the size limit, keeps_timeline is false. */
int sp_recording_spool(struct sp_recording *recording, struct sp_window_block *window,
                       uint64_t events);

#endif
