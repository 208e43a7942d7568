/* The one thread that the profiler may keep in an application. Thread-safe, not collective. */
#ifndef SP_MODULES_TICKER_H
#define SP_MODULES_TICKER_H

#include "runtime/record/recording.h"

/* Has the thread call `tick`, of which the process has one, with the recording until that is
 * sealed. It holds a reference until some time afterwards. */
void sp_ticker_add(struct sp_recording *recording, void (*tick)(struct sp_recording *recording));

bool sp_ticker_has_recordings(void);

/* Ticks once more, on the calling thread. */
void sp_ticker_tick(void);

/* In a forked child, which has neither the thread nor the recordings. */
void sp_ticker_forked(void);

#endif
