#include "runtime/modules/sampling/sampler.h"

#include <errno.h>
#include <sys/resource.h>

#include "runtime/modules/module.h"
#include "runtime/modules/sampling/cpu_clock.h"
#include "runtime/modules/sampling/redirect.h"
#include "runtime/modules/sampling/timers.h"
#include "runtime/record/clock.h"
#include "runtime/record/routes.h"
#include "runtime/stacks/native.h"
#include "runtime/stacks/stacks.h"

enum { TICK_HZ = 50 };

static atomic_int sampled_recordings, tick_users;
static int current_hz;
static atomic_int sampling_number; /* counts the times that sampling has started */
static void (*_Atomic on_tick)(void);

static SP_FAST_TLS struct usage {
    int64_t system_ns, faults;
    int64_t unplaced_system_ns; /* that the kernel has counted, and no sample has */
    int sampling_number;        /* when it was read */
} usage;

struct sample {
    int64_t cpu_ns, system_ns;
};

/* A sample that ends a system call is system time. Page faults leave no such sign, so after any,
 * the sample gets what else the kernel has counted as system time. If the timers count only user
 * time, it gets all of that on top. */
static struct sample split_time(const ucontext_t *interrupted, int64_t cpu_ns)
{
    struct rusage now;
    if (getrusage(RUSAGE_THREAD, &now) < 0)
        return (struct sample){cpu_ns, 0};
    int64_t system_ns = now.ru_stime.tv_sec * INT64_C(1000000000) + now.ru_stime.tv_usec * 1000;
    int64_t faults = now.ru_minflt + now.ru_majflt;
    bool has_history = usage.sampling_number == sampling_number && system_ns >= usage.system_ns;
    int64_t unplaced = has_history ? usage.unplaced_system_ns + system_ns - usage.system_ns : 0;
    if (!sp_cpu_clock_counts_system_time()) {
        usage = (struct usage){system_ns, faults, 0, sampling_number};
        return (struct sample){cpu_ns + unplaced, unplaced};
    }
    int64_t part = sp_native_was_in_system_call(interrupted) ? cpu_ns
                   : faults == usage.faults || unplaced < 0  ? 0
                   : unplaced < cpu_ns                       ? unplaced
                                                             : cpu_ns;
    int64_t most = 4 * cpu_ns; /* what is older belongs to other lines */
    unplaced -= part;
    unplaced = unplaced > most ? most : unplaced < -most ? -most : unplaced;
    usage = (struct usage){system_ns, faults, unplaced, sampling_number};
    return (struct sample){cpu_ns, part};
}

static void count_sample(const struct sp_stack_visit *visit, void *context)
{
    const struct sample *sample = context;
    struct sp_site_entry *entry = visit->entry;
    struct sp_lane_block *lane = visit->recording->first_lane_block;
    uint32_t state = visit->recording->store.header->state;
    if (state >= SP_JOURNAL_FINISHED)
        return;
    /* A program without regions gives no other sign of how long it lived. */
    if (lane && state == SP_JOURNAL_RECORDING)
        sp_clock_mark(&lane->latest);
    *(visit->is_in_python ? &entry->python_ns : &entry->native_ns) +=
        sample->cpu_ns - sample->system_ns;
    entry->system_ns += sample->system_ns;
    entry->samples++;
}

static void take_sample(const ucontext_t *interrupted, int64_t cpu_ns)
{
    if (on_tick)
        on_tick();
    if (sampled_recordings == 0)
        return;
    struct sample sample = split_time(interrupted, cpu_ns);
    sp_stacks_capture(SP_STACKS_FOR_TIME, interrupted, count_sample, &sample);
}

static void stop_if_unused(void)
{
    if (sampled_recordings + tick_users > 0)
        return;
    sp_timers_stop();
    /* Another thread may have started a run meanwhile. */
    if (sampled_recordings + tick_users > 0)
        sp_timers_start(current_hz, take_sample, &(struct sp_error){0});
}

static void end_use(void *unused)
{
    (void)unused;
    sampled_recordings--;
    stop_if_unused();
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, sp_routes_open_sampled);
}

int sp_sampler_start(struct sp_recording *recording, int hz)
{
    struct sp_error error;
    bool is_alone = sampled_recordings == recording->is_sampled;
    if (!recording->is_sampled) {
        if (sp_stacks_attach(recording, SP_STACKS_FOR_TIME, NULL, end_use) < 0)
            return -1;
        recording->is_sampled = true;
        sampled_recordings++;
    }
    pthread_once(&once, watch_forks);
    sp_sampler_redirect_calls();
    current_hz = is_alone || hz > current_hz ? hz : current_hz;
    if (is_alone)
        sampling_number++;
    if (sp_timers_start(current_hz, take_sample, &error) < 0) {
        sp_recording_report(recording, SP_TROUBLE_TIMERS, "time is not sampled: %s", error.text);
        return -1;
    }
    if (!sp_cpu_clock_counts_system_time())
        sp_recording_note(recording, "before Linux 5.10 no sample is taken in the kernel, so "
                                     "system time is charged to the next line that is sampled");
    return 0;
}

int sp_sampler_begin_ticks(void (*tick)(void), struct sp_error *error)
{
    on_tick = tick;
    tick_users++;
    pthread_once(&once, watch_forks);
    sp_sampler_redirect_calls();
    return sampled_recordings > 0 ? 0 : sp_timers_start(current_hz = TICK_HZ, take_sample, error);
}

void sp_sampler_end_ticks(void)
{
    tick_users--;
    stop_if_unused();
}

static bool open_recording(struct sp_recording *recording, const struct sp_options *options)
{
    int hz = sp_options_number(options, "sample");
    if (hz && !recording->is_sampled)
        sp_sampler_start(recording, hz);
    return recording->is_sampled;
}

static void close_recording(struct sp_recording *recording, bool is_normal)
{
    if (is_normal && (errno = sp_timers_failure()))
        sp_recording_report(recording, SP_TROUBLE_TIMERS,
                            "some threads were not sampled, for lack of timers or signal stacks "
                            "(%m); see ulimit -i and -v");
}

static bool has_samples(const struct sp_recording *recording)
{
    return !sp_stacks_are_absent(recording);
}

const struct sp_module sp_sampling_module = {
    .open = open_recording, .close = close_recording, .is_worth_keeping = has_samples};
