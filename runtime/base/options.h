/* The options of a run. One table gives scope-launch's flags, the SCOPE_PROFILER_* variables and
 * the settings of sp_run_open(). Thread-safe, unless said otherwise. */
#ifndef SP_BASE_OPTIONS_H
#define SP_BASE_OPTIONS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/modules/descriptions.h"

/* In the order of each option's choices. */
enum sp_backend { SP_BACKEND_AUTO, SP_BACKEND_LIKWID, SP_BACKEND_PAPI, SP_BACKEND_OS };
enum sp_likwid_access { SP_LIKWID_DEFAULT, SP_LIKWID_DIRECT, SP_LIKWID_DAEMON };
enum sp_pin_mode { SP_PIN_AUTO, SP_PIN_CORES, SP_PIN_NUMA, SP_PIN_SOCKETS, SP_PIN_NONE };
enum sp_clock_choice { SP_CLOCK_AUTO, SP_CLOCK_MONOTONIC };
enum sp_metadata_detail { SP_METADATA_FULL, SP_METADATA_MINIMAL };

enum { SP_DEFAULT_SAMPLE_HZ = 100, SP_MAX_SAMPLE_HZ = 10000 };

/* A `max_size` that leaves the size to the run's budget. */
#define SP_SIZE_AUTO UINT64_MAX

/* A second variable for the option "sample". In the first, 1 means on, as for any switch. */
#define SP_SAMPLE_HZ_VARIABLE "SCOPE_PROFILER_SAMPLE_HZ"

/* Plain data, so it can be copied. An empty string means unset. */
struct sp_options {
    char output[PATH_MAX];
    char journal_dir[PATH_MAX];
    char archive[PATH_MAX];
    char group[PATH_MAX];                          /* comma-separated */
    char events[PATH_MAX];                         /* comma-separated */
    char trace_include[1024], trace_exclude[1024]; /* comma-separated */
    char mpi_io_hints[SP_HINTS_SIZE];
    char label[1024];
    char tag[1024];         /* comma-separated */
    char enable_tags[1024]; /* likewise; "*" is all */
    uint64_t max_size;      /* bytes of one rank's timeline in the file */
    int counters;           /* enum sp_backend */
    int likwid_access;      /* enum sp_likwid_access */
    int pin;                /* enum sp_pin_mode */
    int clock;              /* enum sp_clock_choice */
    int metadata_detail;    /* enum sp_metadata_detail */
    int wait;               /* seconds that a session's exit waits for the other ranks */
    int finalize_wait;      /* likewise for MPI_Finalize() under the launcher */
    bool show_pinning;
    bool aggregation_mode;
    bool compress;
    bool mpi_calls, no_mpi_calls; /* the second wins; with neither, only the launcher has them */
    bool recursive, trace_all;
    bool mpi_counters;
    bool mpi_pcontrol;
    bool off;
    bool quiet;
    int of_modules[SP_MAX_MODULES][SP_OPTIONS_PER_MODULE]; /* see sp_options_number() */
};

/* All options, with those of the modules. It ends with a row whose name is NULL. */
const struct sp_option *sp_option_table(void);

void sp_options_init(struct sp_options *options);

/* Replaces one option's value. A flag takes 1, true, yes, on, or their opposites. */
int sp_options_set(struct sp_options *options, const char *name, const char *value,
                   struct sp_error *error);

/* Writes one option's value as sp_options_set() reads it. */
void sp_options_get(const struct sp_options *options, const struct sp_option *option,
                    char value[PATH_MAX]);

/* The value of a module's option, which must exist. */
int sp_options_number(const struct sp_options *options, const char *name);

/* Whether the first option of sp_module_descriptions[module] is set. */
static inline bool sp_options_turn_on(const struct sp_options *options, int module)
{
    return options->of_modules[module][0] != 0;
}

/* Whether a module that samples stacks is turned on. */
bool sp_options_sample_stacks(const struct sp_options *options);

enum { SP_VARIABLE_SIZE = 64 };

/* The name of an option's variable. */
void sp_option_variable(const struct sp_option *option, char name[SP_VARIABLE_SIZE]);

/* Applies every SCOPE_PROFILER_* variable that is set and not empty. If some are wrong, it applies
 * the others, and the error names one. */
int sp_options_read_environment(struct sp_options *options, struct sp_error *error);

/* Makes the environment say what `options` says. Not thread-safe, as setenv() is not. */
int sp_options_export(const struct sp_options *options);

/* Each of the four options turns it on. */
static inline bool sp_options_want_tracing(const struct sp_options *options)
{
    return options->recursive || options->trace_all || options->trace_include[0] ||
           options->trace_exclude[0];
}

#endif
