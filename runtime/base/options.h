/* The options of a run. One table gives scope-launch's flags, the SCOPE_PROFILER_* variables and
 * the settings of sp_run_open(). No function here keeps state. */
#ifndef SP_BASE_OPTIONS_H
#define SP_BASE_OPTIONS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/base/error.h"
#include "runtime/base/hints.h"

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
    int sample_hz;          /* or 0 */
    bool show_pinning;
    bool aggregation_mode;
    bool compress;
    bool mpi_calls, no_mpi_calls; /* the second wins; with neither, only the launcher has them */
    bool recursive, trace_all;
    bool mpi_counters;
    bool mpi_pcontrol;
    bool memory;
    bool off;
    bool gpu, gpu_sync, nvtx; /* the second implies the first */
    bool quiet;
};

enum sp_option_kind {
    SP_OPTION_FLAG,
    SP_OPTION_TEXT,
    SP_OPTION_LIST,  /* text; repeating the flag adds to it */
    SP_OPTION_HINTS, /* such a list, of KEY=VALUE */
    SP_OPTION_CHOICE,
    SP_OPTION_SIZE,
    SP_OPTION_SECONDS,
    SP_OPTION_RATE, /* a switch that may have a number */
};

struct sp_option {
    const char *name; /* "max-size" is --max-size and SCOPE_PROFILER_MAX_SIZE */
    char letter;      /* 0 if it has no short flag */
    enum sp_option_kind kind;
    const char *argument; /* for help; a choice's values, separated by '|' */
    const char *help;
    size_t offset, size; /* of its field */
};

/* Ends with a row whose name is NULL. */
extern const struct sp_option sp_option_table[];

void sp_options_init(struct sp_options *options);

/* Replaces one option's value. A flag takes 1, true, yes, on, or their opposites. */
int sp_options_set(struct sp_options *options, const char *name, const char *value,
                   struct sp_error *error);

/* Writes one option's value as sp_options_set() reads it. */
void sp_options_get(const struct sp_options *options, const struct sp_option *option,
                    char value[PATH_MAX]);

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
