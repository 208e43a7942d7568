/* counter-helper PLUGIN: serves one client. See channel.h. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "counters/helper/channel.h"
#include "runtime/base/descriptor.h"
#include "runtime/base/install.h"

enum {
    GRACE_SECONDS = 10,
    /* LIKWID notices one wrap of a register between two reads. Energy wraps within minutes. */
    WRAP_READ_SECONDS = 10,
};

static struct sp_channel *channel;
static const struct sp_backend_ops *backend;
static const struct sp_marker_ops *markers;
static bool is_counting, is_marking;
static atomic_bool client_has_left;

/* LIKWID sleeps for a second to measure the clock, and divides by the time that really passed.
 * Nothing else here sleeps that long, and a job should not wait for it. */
__attribute__((visibility("default"))) int nanosleep(const struct timespec *requested_time,
                                                     struct timespec *remaining)
{
    const struct timespec enough = {.tv_nsec = 5000000};
    bool is_calibration = requested_time->tv_sec == 0 && requested_time->tv_nsec == 500000000;
    /* Markers report LIKWID's own times, which deserve its full measurement. */
    const struct timespec *length = is_calibration && !is_marking ? &enough : requested_time;
    errno = clock_nanosleep(CLOCK_MONOTONIC, 0, length, remaining);
    return errno ? -1 : 0;
}

/* A signal to the job is the application's to handle, and its pipes must close when it says so. */
static void leave_the_application(void)
{
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE};
    sp_descriptors_close_inherited(SP_CHANNEL_FD);
    fcntl(SP_CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    setsid();
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGALRM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void *watch_client(void *unused)
{
    (void)TEMP_FAILURE_RETRY(flock(SP_CHANNEL_FD, LOCK_EX));
    client_has_left = true;
    sem_post(&channel->asked);
    alarm(GRACE_SECONDS); /* in case the library hangs */
    return unused;
}

static int load(const char *plugin)
{
    if (backend)
        return 0;
    backend = sp_plugin_open(plugin, &channel->error);
    if (!backend)
        return sp_fail(&channel->error, "cannot be loaded: %s", channel->error.text);
    markers = backend->markers;
    return 0;
}

static int read_counters(void)
{
    for (size_t i = 0; i < channel->setup.events.count; i++)
        channel->values[i] = NAN;
    if (backend->read_cpu(channel->cpu, channel->values) < 0)
        return sp_fail(&channel->error, "a read failed");
    return 0;
}

static void stop(void)
{
    if (is_counting && backend->stop)
        backend->stop();
    if (is_marking)
        markers->stop();
    is_counting = is_marking = false;
}

static int obey(enum sp_command command)
{
    switch (command) {
    case SP_COMMAND_DESCRIBE:
        return backend->describe(&channel->machine, &channel->error);
    case SP_COMMAND_START:
        is_counting = backend->start(&channel->setup, NULL, &channel->error) == 0;
        return is_counting ? 0 : -1;
    case SP_COMMAND_READ:
        return read_counters();
    case SP_COMMAND_START_MARKERS:
        is_marking = true;
        is_marking = markers->start(channel->client, &channel->error) == 0;
        return is_marking ? 0 : -1;
    case SP_COMMAND_BEGIN_MARKER:
        markers->begin(channel->cpu, channel->tag);
        break;
    case SP_COMMAND_END_MARKER:
        markers->end(channel->cpu, channel->tag);
        break;
    case SP_COMMAND_STOP:
        stop();
        break;
    }
    return 0;
}

/* The whole rank is read in time even while commands keep coming, since those may be for one CPU.
 */
static bool await_command(void)
{
    static struct timespec due;
    do {
        if (time(NULL) + 1 < due.tv_sec) /* time() lags behind the clock of the wait */
            continue;
        if (is_counting && backend->read_cpu)
            backend->read_cpu(-1, (double[SP_MAX_COUNTERS]){0});
        due.tv_sec = time(NULL) + WRAP_READ_SECONDS;
    } while (sem_timedwait(&channel->asked, &due) < 0);
    return !client_has_left;
}

static bool attach(void)
{
    struct stat status;
    if (fstat(SP_CHANNEL_FD, &status) < 0 || status.st_size != sizeof *channel)
        return false;
    channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, SP_CHANNEL_FD, 0);
    return channel != MAP_FAILED;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !attach()) {
        fprintf(stderr, "counter-helper is a part of scope-profiler, and not to be run by hand\n");
        return 2;
    }
    channel->helper = sp_process_self();
    channel->has_begun = true;
    leave_the_application();
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_client, NULL) != 0)
        return 1;
    while (await_command()) {
        enum sp_command command = channel->command;
        channel->result = load(argv[1]) < 0 ? -1 : obey(command);
        sem_post(&channel->answered);
        if (command == SP_COMMAND_STOP)
            break;
    }
    stop();
    _exit(0); /* LIKWID's destructor can wait for its daemon without end */
}
