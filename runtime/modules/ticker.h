/* The one thread that the profiler may keep in an application. Thread-safe, not collective. */
#ifndef SP_MODULES_TICKER_H
#define SP_MODULES_TICKER_H

#include "runtime/record/recording.h"

/* Has each tick call `tick` with the recording until that is sealed, and holds a reference until
 * some time afterwards. The thread is started only for a caller that `needs_thread`. */
void sp_ticker_add(struct sp_recording *recording, void (*tick)(struct sp_recording *recording),
                   bool needs_thread);

bool sp_ticker_has_recordings(void);

/* Ticks once more, on the calling thread. */
void sp_ticker_tick(void);

/* In a forked child, which has neither the thread nor the recordings. */
void sp_ticker_forked(void);

#endif
