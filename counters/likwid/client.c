/* The application's side of the LIKWID back end: which CPUs and sockets are ours to count. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "counters/helper/channel.h"
#include "counters/likwid/units.h"
#include "runtime/base/files.h"

enum { NO_CPU = -1, MOVED = -2 };

static struct sp_helper helper;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t event_count;

static atomic_int threads_on_cpu[SP_MAX_CPUS]; /* other than the main one, and that have read */
static _Thread_local int thread_cpu = NO_CPU;

int sp_likwid_find_folders(struct sp_likwid_folders *folders, struct sp_error *error)
{
    struct sp_helper asked;
    *folders = (struct sp_likwid_folders){0};
    if (sp_helper_open(&asked, "likwid", error) < 0)
        return -1;
    int result = sp_helper_call(&asked, SP_COMMAND_DESCRIBE, error);
    if (asked.channel)
        *folders = asked.channel->machine.groups;
    sp_helper_close(&asked);
    return result;
}

static int add_thread_cpus(const char *thread, void *context)
{
    struct sp_cpus *cpus = context;
    struct sp_cpus own;
    if (sched_getaffinity((pid_t)strtol(thread, NULL, 10), sizeof own.set, own.set) == 0)
        CPU_OR_S(sizeof own.set, cpus->set, cpus->set, own.set);
    return 0;
}

/* With OMP_PROC_BIND, libgomp confines the main thread to one place as soon as it is loaded. */
static void add_openmp_places(struct sp_cpus *cpus)
{
    void *library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    int (*count_places)(void) = dlsym(library, "omp_get_num_places");
    int (*count_cpus)(int) = dlsym(library, "omp_get_place_num_procs");
    void (*get_cpus)(int, int *) = dlsym(library, "omp_get_place_proc_ids");
    for (int place = 0; count_places && count_cpus && get_cpus && place < count_places(); place++) {
        int count = count_cpus(place);
        int *place_cpus = calloc((size_t)count, sizeof *place_cpus);
        if (place_cpus)
            get_cpus(place, place_cpus);
        for (int i = 0; place_cpus && i < count; i++)
            sp_cpus_add(cpus, place_cpus[i]);
        free(place_cpus);
    }
    dlclose(library);
}

/* A cache is named by the first of its CPUs. */
static long cache_of_cpu(int cpu)
{
    char path[PATH_MAX];
    char list[32];
    sp_path(path, "/sys/devices/system/cpu/cpu%d/cache/index3/shared_cpu_list", cpu);
    sp_read_text(path, list, sizeof list);
    return strtol(list, NULL, 10);
}

/* LIKWID programs every socket or cache that our CPUs touch, so we need them all. */
static bool claim_all(enum sp_unit unit, struct sp_channel *channel,
                      const struct sp_counter_request *request)
{
    struct sp_setup *setup = &channel->setup;
    const char *kind = unit == SP_UNIT_SOCKET ? "socket" : "cache";
    bool is_wanted = false;
    for (size_t i = 0; i < setup->events.count; i++)
        is_wanted |= sp_likwid_unit(&setup->events.at[i]) == unit;
    long won = -1;
    for (int cpu = 0; is_wanted && cpu < SP_MAX_CPUS; cpu++) {
        if (!sp_cpus_have(&setup->cpus, cpu))
            continue;
        char resource[32];
        long id = unit == SP_UNIT_SOCKET ? channel->machine.socket_of_cpu[cpu] : cache_of_cpu(cpu);
        snprintf(resource, sizeof resource, "%s-%ld", kind, id);
        if (id != won && !request->claim(resource, request->context)) {
            if (won >= 0)
                sp_setup_note(setup,
                              "the events of one %s are not counted: the rank that owns it "
                              "reaches into a %s of another rank",
                              kind, kind);
            return false;
        }
        won = id;
    }
    return is_wanted;
}

static int ask_to_start(struct sp_helper *asked, struct sp_setup *setup,
                        const struct sp_counter_request *request, struct sp_error *error)
{
    if (sp_helper_call(asked, SP_COMMAND_DESCRIBE, error) < 0)
        return -1;
    struct sp_channel *channel = asked->channel;
    channel->setup = *setup;
    if (!setup->is_trial) {
        channel->setup.owns_sockets = claim_all(SP_UNIT_SOCKET, channel, request);
        channel->setup.owns_caches = claim_all(SP_UNIT_CACHE, channel, request);
    }
    int result = sp_helper_call(asked, SP_COMMAND_START, error);
    if (asked->channel)
        *setup = channel->setup;
    return result;
}

static int client_start(struct sp_setup *setup, const struct sp_counter_request *request,
                        struct sp_error *error)
{
    setup->pid = getpid();
    setup->access = (enum sp_likwid_access)request->options->likwid_access;
    setup->take_over = request->take_over;
    snprintf(setup->rank_name, sizeof setup->rank_name, "%s-%d", request->job->key,
             request->job->rank);
    sp_list_folder("/proc/self/task", add_thread_cpus, &setup->cpus);
    add_openmp_places(&setup->cpus);

    struct sp_helper asked;
    if (sp_helper_open(&asked, "likwid", error) < 0)
        return -1;
    int result = ask_to_start(&asked, setup, request, error);
    if (result < 0 || setup->is_trial) {
        sp_helper_close(&asked);
        return result;
    }
    helper = asked;
    event_count = setup->events.count;
    return 0;
}

static int only_cpu_of(pid_t thread)
{
    struct sp_cpus cpus;
    if (sched_getaffinity(thread, sizeof cpus.set, cpus.set) < 0 ||
        CPU_COUNT_S(sizeof cpus.set, cpus.set) != 1)
        return NO_CPU;
    int cpu = 0;
    while (!sp_cpus_have(&cpus, cpu))
        cpu++;
    return cpu;
}

static void client_thread_exit(void)
{
    if (thread_cpu >= 0)
        threads_on_cpu[thread_cpu]--;
    thread_cpu = MOVED;
}

/* The CPU whose counts are the calling thread's, or NO_CPU. */
static int cpu_of_this_thread(void)
{
    int cpu = only_cpu_of(0);
    if (thread_cpu == NO_CPU && cpu >= 0) {
        thread_cpu = cpu;
        threads_on_cpu[cpu]++;
    } else if (cpu != thread_cpu) {
        client_thread_exit(); /* totals of two CPUs cannot be subtracted */
    }
    bool is_alone = thread_cpu >= 0 && threads_on_cpu[cpu] == 1 && only_cpu_of(getpid()) != cpu;
    return is_alone ? cpu : NO_CPU;
}

static const char *client_read(bool whole_rank, double *values)
{
    static struct sp_error error; /* under the lock; a thread's stack may be small */
    int cpu = whole_rank ? NO_CPU : cpu_of_this_thread();
    if (!whole_rank && cpu == NO_CPU)
        return "LIKWID counts CPUs, so regions of a thread without a CPU of its own have no counts";
    int result = -1;
    pthread_mutex_lock(&lock);
    if (helper.channel) {
        helper.channel->cpu = cpu;
        sp_helper_draw_near(&helper);
        result = sp_helper_call(&helper, SP_COMMAND_READ, &error);
    }
    if (result == 0)
        memcpy(values, helper.channel->values, event_count * sizeof *values);
    pthread_mutex_unlock(&lock);
    return result == 0 ? NULL : "LIKWID stopped answering, so some regions have no counts";
}

static void client_stop(void)
{
    pthread_mutex_lock(&lock);
    sp_helper_close(&helper);
    pthread_mutex_unlock(&lock);
}

const struct sp_backend_ops sp_likwid_client = {
    .start = client_start,
    .read = client_read,
    .thread_exit = client_thread_exit,
    .stop = client_stop,
};
