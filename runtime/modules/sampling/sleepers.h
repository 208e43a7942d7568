/* Reaches a thread that did not start through our wrapper, and so has no signal stack yet. Its
 * first signal lands on its own stack, which is certain to be a real one only while it sleeps.
 * Signal-safe.
 */
#ifndef SP_SAMPLING_SLEEPERS_H
#define SP_SAMPLING_SLEEPERS_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* Sends SP_SAMPLE_SIGNAL with the code SI_QUEUE, if the thread is in a wait that can be resumed
 * exactly, as the idle threads of a pool are. Returns whether it did. */
bool sp_sleeper_signal(pid_t tid);

/* For the handler of that signal: has the wait go on. */
void sp_sleeper_resume(const siginfo_t *info, ucontext_t *interrupted);

#endif
