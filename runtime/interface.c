/* The functions of scope_profiler.h and bindings.h that are not on the hot path, nor a run's. */
#include "runtime/base/times.h"
#include "runtime/record/saving.h"
#include "runtime/scope_profiler.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/files.h"
#include "runtime/base/stack.h"
#include "runtime/bindings.h"
#include "runtime/lifecycle/describe.h"
#include "runtime/lifecycle/launched.h"
#include "runtime/lifecycle/session.h"
#include "runtime/lifecycle/setup.h"
#include "runtime/modules/operations.h"
#include "runtime/own_work.h"
#include "runtime/record/regions.h"
#include "runtime/record/statistics.h"

static struct sp_run *_Atomic initialized;

/* Callers may hold on to any path that they were given, so none is freed. */
static struct output_path {
    struct output_path *earlier;
    char text[];
} * _Atomic output_path;

static void set_output_path(const char *text)
{
    struct output_path *earlier = output_path;
    if (earlier && strcmp(earlier->text, text) == 0)
        return;
    size_t size = strlen(text) + 1;
    struct output_path *path = malloc(sizeof *path + size);
    if (path) {
        path->earlier = earlier;
        memcpy(path->text, text, size);
    }
    output_path = path;
}

struct cold_call {
    int (*work)(const char *text, int number);
    const char *text;
    int number, status;
};

static void make_cold_call(void *context)
{
    struct cold_call *call = context;
    call->status = call->work(call->text, call->number);
}

/* For the functions that use files or plugins, which takes more stack than a fiber may have. */
static int call_cold(int (*work)(const char *text, int number), const char *text, int number)
{
    struct cold_call call = {work, text, number, SP_ERR_NO_MEMORY};
    SP_OWN_WORK_SCOPE;
    if (sp_stack_call(SP_STACK_LARGE, make_cold_call, &call) < 0)
        sp_stack_call(SP_STACK_SMALL, make_cold_call, &call);
    return call.status;
}

int sp_region_at(const char *name, const char *file, int line)
{
    return name ? sp_regions_add(name, NULL, file, line) : SP_INVALID_REGION;
}

int sp_region(const char *name)
{
    return name ? sp_regions_add(name, NULL, NULL, -1) : SP_INVALID_REGION;
}

const char *sp_region_name(int region)
{
    const struct sp_region *known = sp_regions_get(region);
    return known ? known->name : NULL;
}

static int init(const char *prefix, int rank)
{
    if (initialized) {
        sp_warn("sp_init() was called again before sp_finalize(); the first run goes on");
        return SP_ERR_INVALID_ARGUMENT;
    }
    char output[PATH_MAX];
    size_t length = prefix ? strlen(prefix) : 0;
    bool has_suffix = length > 3 && strcmp(prefix + length - 3, ".h5") == 0;
    if (length > 0 && sp_path(output, "%s%s", prefix, has_suffix ? "" : ".h5") < 0) {
        sp_warn("nothing is recorded: the prefix is too long");
        return SP_ERR_INVALID_ARGUMENT;
    }
    const char *settings[] = {length > 0 ? "output" : NULL, output, NULL};
    struct sp_run *run;
    struct sp_error error;
    int status =
        sp_session_open(settings, SP_RUN_DEFAULT | SP_RUN_WRITE_AT_EXIT, rank, &run, &error);
    if (status != SP_OK) {
        sp_warn("nothing is recorded: %s", error.text);
        return status;
    }
    set_output_path(sp_run_output(run));
    if (!atomic_compare_exchange_strong(&initialized, &(struct sp_run *){NULL}, run))
        sp_run_close(run);
    return SP_OK;
}

int sp_init(const char *prefix, int rank)
{
    return call_cold(init, prefix, rank);
}

static int finalize(const char *text, int number)
{
    (void)text, (void)number;
    struct sp_run *run = atomic_exchange(&initialized, NULL);
    if (!run)
        return sp_is_launched() ? SP_OK : SP_ERR_INACTIVE;
    struct sp_write_result result;
    int status = sp_run_write(run, SP_WRITE_LAST, -1, &result);
    set_output_path(result.file);
    sp_run_close(run);
    return status;
}

int sp_finalize(void)
{
    return call_cold(finalize, NULL, 0);
}

static int reset(const char *text, int number)
{
    (void)text, (void)number;
    struct sp_run *run = initialized;
    if (!run)
        return sp_is_launched() ? SP_ERR_UNSUPPORTED : SP_ERR_INACTIVE;
    return sp_session_reset(run);
}

int sp_reset(void)
{
    return call_cold(reset, NULL, 0);
}

static int flush(const char *text, int number)
{
    (void)text, (void)number;
    struct sp_recording *recording;
    int status = sp_channels_current_recording(&recording) ? SP_OK : SP_ERR_INACTIVE;
    if (recording)
        sp_modules_flush(recording);
    if (recording && sp_recording_flush(recording) < 0) {
        sp_warn("cannot flush the journal %s: %m", recording->store.path);
        status = SP_ERR_IO;
    }
    sp_recording_release(recording);
    return status;
}

int sp_flush(void)
{
    return call_cold(flush, NULL, 0);
}

int sp_get_region_stats(int region, sp_region_stats *stats)
{
    if (stats)
        *stats = (sp_region_stats){0};
    if (!stats || !sp_regions_get(region))
        return SP_ERR_INVALID_ARGUMENT;
    SP_OWN_WORK_SCOPE;
    struct sp_recording *recording;
    int status = sp_channels_current_recording(&recording) ? SP_OK : SP_ERR_INACTIVE;
    if (recording && sp_statistics_read(recording, region, stats) < 0)
        status = SP_ERR_NO_MEMORY;
    sp_recording_release(recording);
    return status;
}

int64_t sp_num_calls(int region)
{
    sp_region_stats stats;
    return sp_get_region_stats(region, &stats) == SP_OK ? stats.calls : -1;
}

const char *sp_output_path(void)
{
    const struct output_path *own = output_path;
    const struct sp_participant *launched = sp_launched_participant();
    return own ? own->text : launched ? launched->folder.options.output : "";
}

int64_t sp_now_ns(void)
{
    return sp_clock_ns(CLOCK_MONOTONIC);
}

static int pin(const char *mode, int number)
{
    (void)number;
    struct sp_options options;
    struct sp_job job;
    struct sp_error error;
    sp_options_init(&options);
    sp_options_read_environment(&options, &error);
    sp_setup_job(&job, 0);
    bool is_valid = sp_options_set(&options, "pin", mode ? mode : "", &error) >= 0;
    if (!is_valid || sp_pinning_apply(&options, &job, &error) < 0) {
        sp_warn("not pinned: %s", error.text);
        return is_valid ? SP_ERR_UNSUPPORTED : SP_ERR_INVALID_ARGUMENT;
    }
    const struct sp_participant *launched = sp_launched_participant();
    if (launched && launched->channel.recording)
        sp_describe_cpus(launched->channel.recording, sp_pinning_last()->action);
    sp_sessions_describe_cpus(sp_pinning_last()->action);
    return SP_OK;
}

int sp_pin(const char *mode)
{
    return call_cold(pin, mode, 0);
}

static int start_sampling(const char *text, int hz)
{
    (void)text;
    return sp_channels_sample(hz ? hz : SP_DEFAULT_SAMPLE_HZ, sp_participant_open_modules);
}

int sp_start_sampling(int hz)
{
    if (hz < 0 || hz > SP_MAX_SAMPLE_HZ)
        return SP_ERR_INVALID_ARGUMENT;
    return call_cold(start_sampling, NULL, hz);
}

int sp_is_active(void)
{
    return sp_channels_current_recording(NULL);
}

bool sp_is_launched(void)
{
    return sp_launched_participant() != NULL;
}

const char *sp_error_string(int status)
{
    static const char *const texts[] = {
        [SP_OK] = "success",
        [SP_ERR_INACTIVE] = "nothing is recording",
        [SP_ERR_NO_CLOCK] = "there is no usable clock",
        [SP_ERR_NO_MEMORY] = "out of memory",
        [SP_ERR_IO] = "a file cannot be written",
        [SP_ERR_UNMATCHED_END] = "the region is not the innermost open one",
        [SP_ERR_OPEN_SCOPES] = "regions are still open",
        [SP_ERR_UNSUPPORTED] = "not supported here",
        [SP_ERR_INVALID_ARGUMENT] = "invalid argument",
    };
    return (size_t)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}
