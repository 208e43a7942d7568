/* Calls an operation of module.h on each module that takes part in a recording, on the terms that
 * are stated there. Thread-safe, not collective. */
#ifndef SP_MODULES_OPERATIONS_H
#define SP_MODULES_OPERATIONS_H

#include "runtime/record/recording.h"

/* Asks only the modules that do not take part yet, so it may be called again. */
void sp_modules_open(struct sp_recording *recording, const struct sp_options *options);
void sp_modules_flush(struct sp_recording *recording);
void sp_modules_close(struct sp_recording *recording, bool is_normal);

/* Before the process ends or runs another program: a child that has a journal only to be sampled,
 * and no sample worth keeping, removes it. Returns whether it did. `recording` may be NULL.
 * Signal-safe. */
bool sp_modules_remove_unused(const struct sp_recording *recording);

#endif
