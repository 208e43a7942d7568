/* Prints a message once for the job, whichever of its ranks have it to say. The ranks share
 * nothing but files at this point, so the first to create a file speaks. In doubt a message is
 * repeated, never lost. */
#ifndef SP_LAUNCH_ANNOUNCE_H
#define SP_LAUNCH_ANNOUNCE_H

#include "runtime/base/error.h"
#include "runtime/base/job.h"

/* Prints the text once for the job, from ranks that have not joined a run; others have
 * sp_run_warn_once(). Returns once the text is printed and no file is left: when all ranks have
 * called it, or else after a few seconds. */
void sp_announce(const struct sp_job *job, const char *text);

/* Warnings that wait until it is known how the ranks can agree on who prints them. */
struct sp_warnings {
    struct sp_error at[8];
    size_t count;
};

void sp_warnings_add(struct sp_warnings *warnings, const char *format, ...) SP_PRINTF(2);

#endif
