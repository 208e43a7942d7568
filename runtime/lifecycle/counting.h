/* The process's counters, which all its runs share, and LIKWID's markers. The caller serialises
 * these functions. */
#ifndef SP_LIFECYCLE_COUNTING_H
#define SP_LIFECYCLE_COUNTING_H

#include <stdbool.h>

#include "runtime/base/job.h"
#include "runtime/plugins/counters.h"
#include "runtime/record/recording.h"
#include "runtime/run/folder.h"

struct sp_counting_settings {
    const struct sp_run_folder *folder; /* its options name the group */
    const struct sp_job *job;
    enum sp_backend backend; /* as chosen */
    bool exclusive_cpus;
};

/* Starts the counters unless they run already, and puts them in `setup`. If they cannot be had,
 * `setup` is left alone. */
void sp_counting_start(const struct sp_counting_settings *settings,
                       struct sp_recording_setup *setup);

/* Puts what sp_counting_start() had to say into the recording that was made from that setup.
 * Call it again at the recording's end, for the notes that came since. */
void sp_counting_add_notes(struct sp_recording *recording);

/* The back end with which the process counts already, or else SP_BACKEND_AUTO. */
enum sp_backend sp_counting_backend(void);

/* Under likwid-perfctr -m, starts to repeat all regions as markers. */
void sp_counting_start_markers(void);

/* Stops the counters and the markers, at exit. Safe in _exit() if `is_normal` is false. */
void sp_counting_stop(bool is_normal);

#endif
