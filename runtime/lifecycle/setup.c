#include "runtime/lifecycle/setup.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "runtime/base/ascii.h"
#include "runtime/base/install.h"
#include "runtime/lifecycle/collective_write.h"
#include "runtime/lifecycle/counting.h"
#include "runtime/lifecycle/launched.h"

void sp_setup_job(struct sp_job *job, int rank)
{
    const struct sp_mpi_plugin *mpi = sp_mpi();
    int world_rank;
    int world_size;
    sp_job_detect(job);
    if (mpi && mpi->state(&world_rank, &world_size) == SP_MPI_RUNNING && world_size > 1 &&
        job->has_launcher) {
        job->rank = world_rank;
        job->size = world_size;
    } else if (!job->has_launcher && rank > 0) {
        job->rank = rank;
        job->size = rank + 1;
    }
}

static int read_options(struct sp_options *options, const char *const *settings,
                        struct sp_error *error)
{
    sp_options_init(options);
    options->pin = SP_PIN_NONE;
    if (sp_options_read_environment(options, error) < 0)
        return -1;
    if (sp_launched_participant()) {
        options->pin = SP_PIN_NONE;
        options->show_pinning = false;
        options->off = false;
    }
    /* A setting of either displaces the environment's choice of what to count. */
    for (const char *const *setting = settings; setting && *setting; setting += 2)
        if (strcmp(*setting, "group") == 0 || strcmp(*setting, "events") == 0)
            options->group[0] = options->events[0] = '\0';
    for (; settings && *settings; settings += 2)
        if (sp_options_set(options, settings[0], settings[1], error) < 0)
            return -1;

    char path[PATH_MAX];
    if (!options->output[0])
        snprintf(options->output, sizeof options->output, "profiling_data.h5");
    /* A working folder that is gone is no mistake in a setting. Joining the run warns of it. */
    errno = 0;
    if (sp_job_expand_output(options->output, path, error) < 0)
        return errno == ENOENT ? 0 : -1;
    memcpy(options->output, path, sizeof path);
    return 0;
}

/* LIKWID must know whether the rank has its CPUs to itself, also where nothing is to be pinned. */
static void place(struct sp_participant *participant, const struct sp_options *options, bool counts)
{
    const struct sp_participant *launched = sp_launched_participant();
    struct sp_error error;
    if ((options->pin != SP_PIN_NONE || options->show_pinning ||
         (counts && !launched && !sp_pinning_last())) &&
        sp_pinning_apply(options, &participant->job, &error) < 0)
        sp_warn("not pinned: %s", error.text);
    const struct sp_placement *placement = sp_pinning_last();
    if (placement || launched) {
        participant->exclusive_cpus = placement ? placement->exclusive : launched->exclusive_cpus;
        memcpy(participant->pinning, placement ? placement->action : launched->pinning,
               sizeof participant->pinning);
    }
}

static bool counts_the_same(const struct sp_options *a, const struct sp_options *b)
{
    return strcmp(a->group, b->group) == 0 && strcmp(a->events, b->events) == 0 &&
           a->counters == b->counters;
}

static int choose_backend(struct sp_participant *participant, const struct sp_options *options,
                          struct sp_error *error)
{
    const struct sp_participant *launched = sp_launched_participant();
    if (launched && counts_the_same(options, &launched->folder.options)) {
        participant->backend = launched->backend;
        memcpy(participant->note, launched->note, sizeof participant->note);
        return 0;
    }
    /* A probe would find the hardware busy with our own counters. */
    if ((participant->backend = sp_counting_backend()) != SP_BACKEND_AUTO)
        return 0;
    const struct sp_counter_plugin *plugin = sp_plugin_load("counters", error);
    struct sp_counter_request request = {.options = options,
                                         .job = &participant->job,
                                         .exclusive_cpus = participant->exclusive_cpus};
    enum sp_counter_verdict verdict =
        plugin ? plugin->choose(&request, &participant->backend, error) : SP_COUNTERS_UNAVAILABLE;
    if (verdict == SP_COUNTERS_UNAVAILABLE) {
        participant->backend = SP_BACKEND_AUTO;
        snprintf(participant->note, sizeof participant->note, "no counters: %.2000s", error->text);
        if (participant->job.rank == 0)
            sp_warn("%s", participant->note);
    }
    return verdict == SP_COUNTERS_REFUSED ? -1 : 0;
}

int sp_setup_participant(struct sp_participant *participant, struct sp_options *options,
                         const char *const *settings, int rank, struct sp_error *error)
{
    if (read_options(options, settings, error) < 0)
        return -1;
    sp_setup_job(&participant->job, rank);
    participant->is_opener = true;
    bool counts = options->group[0] || options->events[0];
    place(participant, options, counts);
    return counts ? choose_backend(participant, options, error) : 0;
}

static struct sp_placement last;
static bool has_pinned;

int sp_pinning_apply(const struct sp_options *options, const struct sp_job *job,
                     struct sp_error *error)
{
    const struct sp_placement_plugin *plugin = sp_plugin_load("placement", error);
    /* The back end is not chosen yet, so this goes by what may happen. */
    bool counts_hardware =
        options->events[0] || (options->group[0] && !sp_is_alike(options->group, "OS"));
    struct sp_pin_request request = {.mode = options->pin,
                                     .job = job,
                                     .for_likwid = counts_hardware &&
                                                   (options->counters == SP_BACKEND_AUTO ||
                                                    options->counters == SP_BACKEND_LIKWID),
                                     .show = options->show_pinning};
    if (!plugin || plugin->pin(&request, &last, error) < 0)
        return -1;
    has_pinned = true;
    return 0;
}

const struct sp_placement *sp_pinning_last(void)
{
    return has_pinned ? &last : NULL;
}
