/* Prints a message once for the job, whichever of its ranks have it to say. The ranks share
 * nothing but files at this point, so the first to create a file speaks. In doubt a message is
 * repeated, never lost. */
#ifndef SP_LAUNCH_ANNOUNCE_H
#define SP_LAUNCH_ANNOUNCE_H

#include "runtime/base/job.h"
#include "runtime/run/folder.h"

/* For a rank that is part of a run. Does not wait. */
void sp_announce_in_run(const struct sp_run_folder *folder, const char *text);

/* For a rank that is not. Returns once the text is printed and no file is left: when all ranks
 * have called it, or else after a few seconds. */
void sp_announce(const struct sp_job *job, const char *text);

#endif
