/* The signal of the sampler's timers.
 *
 * glibc keeps signal 33 for setuid() in programs with threads. It leaves it out of every mask, wait
 * and sigaction() of the application's, so no handler, mask or timer of theirs can meet it. Its own
 * uses come from tgkill(), and are passed on. */
#ifndef SP_SAMPLING_SIGNAL_H
#define SP_SAMPLING_SIGNAL_H

#include <signal.h>

#include "runtime/base/error.h"

enum { SP_SAMPLE_SIGNAL = 33 };

typedef void sp_signal_handler(int number, siginfo_t *info, void *interrupted);

/* Gives `handler` the signals of timers and of sigqueue(), for good. Not thread-safe. */
int sp_signal_share(sp_signal_handler *handler, struct sp_error *error);

#endif
