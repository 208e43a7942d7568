/* scope-launch: prepares one rank for profiling, and becomes the application. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/plugins/counters.h"
#include "runtime/plugins/placement.h"
#include "runtime/run/joining.h"
#include "runtime/run/launch.h"
#include "runtime/run/marks.h"
#include "slurm/launch/announce.h"
#include "slurm/launch/arguments.h"
#include "slurm/launch/environment.h"
#include "slurm/launch/execute.h"

/* The last two are the shell's. */
enum { EXIT_REFUSED = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct launcher {
    struct sp_arguments arguments;
    struct sp_command command;
    struct sp_launch launch;
    struct sp_run_folder folder;
    bool has_joined;
    const struct sp_placement_plugin *placement; /* NULL if it cannot be loaded */
    struct sp_error pinning_failure;             /* empty, or why `auto` did not pin */
};

/* hwloc would load its plugins, and with them the libraries of PCI, OpenCL and XML. They take
 * longer than all the rest of a launch, and CPUs are found without them. */
static int pin_without_hwloc_plugins(struct launcher *self, struct sp_placement *placement,
                                     struct sp_error *error)
{
    static const char variable[] = "HWLOC_PLUGINS_PATH";
    const struct sp_options *options = &self->arguments.options;
    bool hidden = !getenv(variable) && !getenv("HWLOC_XMLFILE") && setenv(variable, "", 1) == 0;
    int result = self->placement->pin((enum sp_pin_mode)options->pin, &self->launch.job,
                                      options->show_pinning, placement, error);
    if (hidden)
        unsetenv(variable);
    return result;
}

/* Only a mode that the user has named is worth refusing the job for. */
static int pin(struct launcher *self, struct sp_error *error)
{
    struct sp_launch *launch = &self->launch;
    struct sp_placement placement;
    int mode = self->arguments.options.pin;
    self->placement = sp_plugin_load("placement", error);
    if (self->placement && pin_without_hwloc_plugins(self, &placement, error) == 0) {
        launch->exclusive_cpus = placement.exclusive;
        snprintf(launch->pinning, sizeof launch->pinning, "%s", placement.action);
        return 0;
    }
    if (mode != SP_PIN_AUTO && mode != SP_PIN_NONE)
        return sp_fail(error, "cannot pin: %s", error->text);
    snprintf(launch->pinning, sizeof launch->pinning, "not pinned: %.200s", error->text);
    if (mode == SP_PIN_AUTO)
        sp_fail(&self->pinning_failure, "not pinned: %s", error->text);
    return 0;
}

static enum sp_counter_verdict ask_for_counters(struct launcher *self, struct sp_error *reason)
{
    struct sp_launch *launch = &self->launch;
    const struct sp_options *options = &self->arguments.options;
    const struct sp_counter_plugin *plugin = sp_plugin_load("counters", reason);
    if (!plugin)
        return options->counters == SP_BACKEND_AUTO ? SP_COUNTERS_UNAVAILABLE : SP_COUNTERS_REFUSED;
    plugin->anchor_files(&self->arguments.options);
    struct sp_counter_request request = {
        .options = options, .job = &launch->job, .exclusive_cpus = launch->exclusive_cpus};
    return plugin->choose(&request, &launch->backend, reason);
}

static int choose_counters(struct launcher *self, struct sp_error *error)
{
    struct sp_launch *launch = &self->launch;
    const struct sp_options *options = &self->arguments.options;
    if (!options->group[0] && !options->events[0])
        return 0;
    enum sp_counter_verdict verdict = ask_for_counters(self, error);
    /* LIKWID counts CPUs, not processes. */
    if (verdict == SP_COUNTERS_READY && launch->backend == SP_BACKEND_LIKWID &&
        launch->exclusive_cpus && !self->placement->confirm_exclusive(&launch->job)) {
        launch->exclusive_cpus = false;
        verdict = ask_for_counters(self, error);
    }
    if (verdict == SP_COUNTERS_UNAVAILABLE) {
        launch->backend = SP_BACKEND_AUTO;
        snprintf(launch->note, sizeof launch->note, "no counters: %.2000s", error->text);
    }
    return verdict == SP_COUNTERS_REFUSED ? -1 : 0;
}

/* A slip such as "-o app.py python app.py" must not cost the script. */
static int check_output(const char *output, char *const *command, struct sp_error *error)
{
    struct stat ours;
    struct stat other;
    char start[sizeof "\211HDF"];
    if (stat(output, &ours) < 0 || !S_ISREG(ours.st_mode) ||
        sp_read_text(output, start, sizeof start) <= 0 || strcmp(start, "\211HDF") == 0)
        return 0;
    for (; *command; command++)
        if (stat(*command, &other) == 0 && other.st_dev == ours.st_dev &&
            other.st_ino == ours.st_ino)
            return sp_fail(error, "the profile would replace %s, which the command uses", *command);
    return 0;
}

static int join_run(struct launcher *self, struct sp_error *error)
{
    struct sp_options options = self->arguments.options;
    if (sp_job_expand_output(self->arguments.options.output, options.output, error) < 0 ||
        check_output(options.output, self->arguments.command, error) < 0 ||
        sp_run_folder_join(&self->folder, &options, &self->launch.job, SP_RUN_LAUNCH, 0, error) < 0)
        return -1;
    self->has_joined = true;
    return sp_launch_export(&self->launch, &self->folder, &options, error);
}

static void print_warnings(const struct launcher *self)
{
    const char *name = self->arguments.command[0];
    if (sp_command_starts_ranks(name))
        sp_warn("this profiles %s itself as one rank; to profile the ranks that it starts, run: "
                "%s [its options] scope-launch [options] command...",
                basename(name), basename(name));
    if (self->pinning_failure.text[0])
        sp_run_warn_once(&self->folder, self->pinning_failure.text);
    if (self->launch.note[0])
        sp_run_warn_once(&self->folder, self->launch.note);
}

static int prepare(struct launcher *self, struct sp_error *error)
{
    if (pin(self, error) < 0 || choose_counters(self, error) < 0)
        return -1;
    const char *obstacle = sp_command_obstacle(self->command.program);
    if (obstacle) {
        struct sp_error warning;
        sp_fail(&warning, "%s %s, so the profiler cannot be loaded; it runs without a profile",
                self->command.program, obstacle);
        sp_announce(&self->launch.job, warning.text);
        return 0;
    }
    if (sp_environment_inject(&self->arguments.options, error) < 0 || join_run(self, error) < 0)
        return -1;
    print_warnings(self);
    return 0;
}

/* srun and mpirun also look in the working folder, so a job that they could start still starts. */
static int find_command(struct launcher *self, struct sp_error *error)
{
    const char *name = self->arguments.command[0];
    if (sp_command_find(&self->command, name, error) == 0)
        return 0;
    if (errno != ENOENT || !self->launch.job.has_launcher || strchr(name, '/'))
        return -1;
    char here[PATH_MAX];
    sp_path(here, "./%s", name);
    if (*name && sp_exists(here))
        return sp_command_find(&self->command, here, error);
    errno = ENOENT;
    return -1;
}

/* Returns only if the command does not run, with the exit status. */
static int run(struct launcher *self, struct sp_error *error)
{
    if (find_command(self, error) == 0) {
        if (prepare(self, error) < 0)
            return EXIT_REFUSED;
        sp_command_execute(&self->command, self->arguments.command, error);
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

int main(int argc, char **argv)
{
    static struct launcher self;
    struct sp_error error;
    int status = EXIT_REFUSED;
    sp_job_detect(&self.launch.job);
    if (sp_arguments_parse(&self.arguments, argc, argv, &error) == 0) {
        if (self.arguments.action == SP_ACTION_RUN)
            status = run(&self, &error);
        else if (inform(&self.arguments, &error) == 0)
            return EXIT_SUCCESS;
    }
    if (self.has_joined)
        sp_run_folder_withdraw(&self.folder, self.launch.job.rank);
    sp_announce(&self.launch.job, error.text);
    return status;
}
