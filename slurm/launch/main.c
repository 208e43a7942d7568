/* scope-launch: prepares one rank for profiling, and becomes the application. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/stack.h"
#include "runtime/plugins/counters.h"
#include "runtime/plugins/placement.h"
#include "runtime/run/folder.h"
#include "runtime/run/launch.h"
#include "runtime/run/marks.h"
#include "runtime/run/observations.h"
#include "slurm/launch/announce.h"
#include "slurm/launch/arguments.h"
#include "slurm/launch/environment.h"
#include "slurm/launch/execute.h"
#include "slurm/launch/output.h"
#include "slurm/launch/rescue.h"

/* The last two are the shell's. */
enum { EXIT_REFUSED = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct launcher {
    struct sp_arguments arguments;
    struct sp_command command;
    struct sp_launch launch;
    struct sp_run_folder folder;
    bool has_joined;
    const struct sp_placement_plugin *placement; /* NULL if it cannot be loaded */
    struct sp_warnings warnings;
};

/* hwloc would load its plugins, and with them the libraries of PCI, OpenCL and XML. They take
 * longer than all the rest of a launch, and CPUs are found without them. */
static int pin_without_hwloc_plugins(struct launcher *self, const struct sp_pin_request *request,
                                     struct sp_placement *placement, struct sp_error *error)
{
    static const char variable[] = "HWLOC_PLUGINS_PATH";
    bool hidden = !getenv(variable) && !getenv("HWLOC_XMLFILE") && setenv(variable, "", 1) == 0;
    int result = self->placement->pin(request, placement, error);
    if (hidden)
        unsetenv(variable);
    return result;
}

static void pin(struct launcher *self, bool for_likwid, bool is_trial)
{
    struct sp_launch *launch = &self->launch;
    const struct sp_options *options = &self->arguments.options;
    struct sp_pin_request request = {(enum sp_pin_mode)options->pin, &launch->opener.job,
                                     for_likwid, options->show_pinning, is_trial};
    struct sp_placement placement;
    struct sp_error error;
    self->placement = sp_plugin_load("placement", &error);
    if (self->placement && pin_without_hwloc_plugins(self, &request, &placement, &error) == 0) {
        launch->opener.exclusive_cpus = placement.exclusive;
        snprintf(launch->pinning, sizeof launch->pinning, "%s", placement.action);
        return;
    }
    snprintf(launch->pinning, sizeof launch->pinning, "not pinned: %.200s", error.text);
    if (options->pin != SP_PIN_NONE && !is_trial)
        sp_warnings_add(&self->warnings, "not pinned: %s", error.text);
}

static void keep_warning(const char *text, void *warnings)
{
    sp_warnings_add(warnings, "%s", text);
}

static enum sp_counter_verdict ask_for_counters(struct launcher *self, struct sp_error *reason)
{
    struct sp_launch *launch = &self->launch;
    const struct sp_counter_plugin *plugin = sp_plugin_load("counters", reason);
    if (!plugin)
        return SP_COUNTERS_UNAVAILABLE;
    plugin->anchor_files(&self->arguments.options);
    struct sp_counter_request request = {.options = &self->arguments.options,
                                         .job = &launch->opener.job,
                                         .exclusive_cpus = launch->opener.exclusive_cpus,
                                         .note = keep_warning,
                                         .context = &self->warnings};
    return plugin->choose(&request, &launch->opener.backend, reason);
}

/* Fails for a mistake of the user's. */
static int choose_counters(struct launcher *self, struct sp_error *error)
{
    struct sp_launch *launch = &self->launch;
    const struct sp_options *options = &self->arguments.options;
    if (!options->group[0] && !options->events[0])
        return 0;
    enum sp_counter_verdict verdict = ask_for_counters(self, error);
    /* LIKWID counts CPUs, not processes. */
    if (verdict == SP_COUNTERS_READY && launch->opener.backend == SP_BACKEND_LIKWID &&
        launch->opener.exclusive_cpus && !self->placement->confirm_exclusive(&launch->opener.job)) {
        launch->opener.exclusive_cpus = false;
        verdict = ask_for_counters(self, error);
    }
    if (verdict == SP_COUNTERS_REFUSED && !self->arguments.is_lenient)
        return -1;
    if (verdict != SP_COUNTERS_READY) {
        launch->opener.backend = SP_BACKEND_AUTO;
        snprintf(launch->note, sizeof launch->note, "no counters: %.2000s", error->text);
        sp_warnings_add(&self->warnings, "%s", launch->note);
    }
    return 0;
}

/* Where groups are dealt round the ranks, all must keep off the CPUs of one that has LIKWID's. */
static bool has_likwid_group(const struct launcher *self)
{
    struct sp_error ignored;
    struct sp_job job = self->launch.opener.job;
    enum sp_backend backend = self->launch.opener.backend;
    const struct sp_counter_plugin *plugin = sp_plugin_load("counters", &ignored);
    struct sp_counter_request request = {.options = &self->arguments.options,
                                         .job = &job,
                                         .exclusive_cpus = self->launch.opener.exclusive_cpus};
    for (const char *c = request.options->group; plugin && *c; c++) {
        if (*c == ',' && backend != SP_BACKEND_LIKWID) {
            job.rank++;
            plugin->choose(&request, &backend, &ignored);
        }
    }
    return backend == SP_BACKEND_LIKWID;
}

/* Ranks that the user wants unbound are pinned only for LIKWID. Whether that can count shows only
 * on CPUs of the rank's own, so they are pinned for the trial. */
static int pin_and_choose_counters(struct launcher *self, struct sp_error *error)
{
    const struct sp_options *options = &self->arguments.options;
    const struct sp_placement_plugin *placement = sp_plugin_load("placement", error);
    bool is_trial = options->pin == SP_PIN_AUTO && (options->group[0] || options->events[0]) &&
                    placement && placement->is_binding_declined();
    pin(self, is_trial, is_trial);
    if (choose_counters(self, error) < 0)
        return -1;
    if (is_trial)
        pin(self, has_likwid_group(self), false);
    return 0;
}

static void withdraw(struct launcher *self)
{
    if (self->has_joined)
        sp_run_folder_withdraw(&self->folder, self->launch.opener.job.rank);
    self->has_joined = false;
}

static void print_warnings(const struct launcher *self)
{
    const char *name = self->arguments.command[0];
    if (sp_command_starts_ranks(name))
        sp_warn("this profiles %s itself as one rank; to profile the ranks that it starts, run: "
                "%s [its options] scope-launch [options] command...",
                basename(name), basename(name));
    for (size_t i = 0; i < self->warnings.count; i++)
        sp_run_warn_once(&self->folder, self->warnings.at[i].text);
}

/* A program that is only observed gets a profile with its run time and how it ended. */
enum outcome { PROFILED, OBSERVED, UNPROFILED, REFUSED };

/* Unless the command will have a profile, `error` says why. */
static enum outcome prepare(struct launcher *self, struct sp_error *error)
{
    struct sp_arguments *arguments = &self->arguments;
    if (pin_and_choose_counters(self, error) < 0)
        return REFUSED;
    struct sp_obstacle obstacle = sp_command_obstacle(self->command.program);
    if (obstacle.is_foreign) {
        sp_fail(error, "%s %s, so the profiler cannot be loaded", self->command.program,
                obstacle.text);
        return UNPROFILED;
    }
    if (sp_environment_inject(&arguments->options, &self->warnings, error) < 0)
        return UNPROFILED;
    if (sp_output_join(&self->folder, arguments, &self->launch.opener.job, &self->warnings, error) <
        0)
        return errno == EINVAL ? REFUSED : UNPROFILED;
    self->has_joined = true;
    if (sp_launch_export(&self->launch, &self->folder, &arguments->options, error) < 0)
        return UNPROFILED;
    sp_observer_start(&self->folder, self->launch.opener.job.rank, STDERR_FILENO);
    print_warnings(self);
    return obstacle.text ? OBSERVED : PROFILED;
}

/* srun and mpirun also look in the working folder, so a job that they could start still starts. */
static int find_command(struct launcher *self, struct sp_error *error)
{
    const char *name = self->arguments.command[0];
    if (sp_command_find(&self->command, name, error) == 0)
        return 0;
    if (errno != ENOENT || !self->launch.opener.job.has_launcher || strchr(name, '/'))
        return -1;
    char here[PATH_MAX];
    sp_path(here, "./%s", name);
    if (*name && sp_exists(here))
        return sp_command_find(&self->command, here, error);
    errno = ENOENT;
    return -1;
}

/* Returns only if the command does not run. */
static void execute_plainly(struct launcher *self, struct sp_error *error)
{
    withdraw(self);
    sp_rescue_environment();
    sp_fail(error, "%s; the job runs without a profile", error->text);
    sp_announce(&self->launch.opener.job, error->text);
    sp_command_execute(&self->command, self->arguments.command, error);
}

/* Returns only if the command does not run, with the exit status. */
static int run(struct launcher *self, struct sp_error *error)
{
    if (find_command(self, error) == 0) {
        sp_rescue_arm(&self->command, self->arguments.command, &self->launch.opener.job);
        enum outcome outcome = prepare(self, error);
        sp_rescue_disarm();
        if (outcome == REFUSED)
            return EXIT_REFUSED;
        if (outcome == PROFILED)
            sp_command_execute(&self->command, self->arguments.command, error);
        if (outcome == OBSERVED)
            sp_relay_execute(&self->command, self->arguments.command, error);
        /* Our variables may have been too much for a command line that is near its limit. */
        if (outcome != PROFILED || errno == E2BIG)
            execute_plainly(self, error);
    }
    return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int inform(const struct sp_arguments *arguments, struct sp_error *error)
{
    if (arguments->action == SP_ACTION_HELP) {
        sp_arguments_print_help();
    } else if (arguments->action == SP_ACTION_VERSION) {
        puts("scope-launch " PACKAGE_VERSION);
    } else {
        const struct sp_counter_plugin *plugin = sp_plugin_load("counters", error);
        if (!plugin || plugin->list_groups(&arguments->options, error) < 0)
            return -1;
    }
    return fflush(stdout) == 0 ? 0 : sp_fail(error, "cannot write to standard output: %m");
}

struct invocation {
    int argc;
    char **argv;
    int status;
};

static void launch(void *context)
{
    static struct launcher self;
    struct invocation *call = context;
    struct sp_error error;
    self.launch.opener.process = sp_process_self();
    sp_job_detect(&self.launch.opener.job);
    if (sp_arguments_parse(&self.arguments, call->argc, call->argv, &self.warnings, &error) == 0) {
        if (self.arguments.action == SP_ACTION_RUN)
            call->status = run(&self, &error);
        else if (inform(&self.arguments, &error) == 0)
            call->status = EXIT_SUCCESS;
    }
    withdraw(&self);
    if (call->status != EXIT_SUCCESS)
        sp_announce(&self.launch.opener.job, error.text);
}

/* The job's limit on the stack may be smaller than what the launcher needs. */
int main(int argc, char **argv)
{
    if (sp_relay_resume(argv) < 0)
        return EXIT_CANNOT_RUN;
    struct invocation call = {argc, argv, EXIT_REFUSED};
    if (sp_stack_call(SP_STACK_LARGE, launch, &call) < 0)
        launch(&call);
    return call.status;
}
