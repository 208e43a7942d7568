#include "runtime/modules/gpu/monitor.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "runtime/base/files.h"
#include "runtime/modules/gpu/log.h"

/* NVML averages the utilisation over 1/6 s to 1 s, by the device. */
enum { INTERVAL_NS = 250000000 };

struct subscriber {
    struct sp_recording *recording;
    struct subscriber *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct subscriber *subscribers;
static bool has_thread;

/* The caller holds the lock. */
static void drop_sealed(void)
{
    for (struct subscriber **link = &subscribers; *link;) {
        struct subscriber *subscriber = *link;
        if (!subscriber->recording->sealed) {
            link = &subscriber->next;
            continue;
        }
        *link = subscriber->next;
        sp_recording_release(subscriber->recording);
        free(subscriber);
    }
}

bool sp_gpu_monitor_has_recordings(void)
{
    pthread_mutex_lock(&lock);
    drop_sealed();
    bool has_any = subscribers != NULL;
    pthread_mutex_unlock(&lock);
    return has_any;
}

void sp_gpu_monitor_read(const struct sp_gpu_plugin *plugin)
{
    struct sp_gpu_reading *readings = calloc(SP_MAX_GPUS, sizeof *readings);
    int count = readings ? plugin->read_devices(readings) : 0;
    pthread_mutex_lock(&lock);
    for (const struct subscriber *each = subscribers; each; each = each->next)
        for (int i = 0; i < count; i++)
            sp_gpu_log_reading(each->recording, &readings[i]);
    pthread_mutex_unlock(&lock);
    free(readings);
}

/* After a pthread_exit() in main(), this thread must not keep the process alive. */
static bool has_main_thread_left(void)
{
    char status[1024];
    const char *name_end =
        sp_read_text("/proc/self/stat", status, sizeof status) > 0 ? strrchr(status, ')') : NULL;
    return name_end && strncmp(name_end, ") Z", 3) == 0;
}

static void *keep_reading(void *plugin)
{
    prctl(PR_SET_NAME, "scope-gpu");
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = INTERVAL_NS}, NULL);
        bool is_wanted = !has_main_thread_left();
        pthread_mutex_lock(&lock);
        drop_sealed();
        has_thread = is_wanted = is_wanted && subscribers;
        pthread_mutex_unlock(&lock);
        if (!is_wanted)
            return NULL;
        sp_gpu_monitor_read(plugin);
    }
}

/* The application's signals are not for it. */
static bool start_thread(const struct sp_gpu_plugin *plugin)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* the journal's guard needs it */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&thread, NULL, keep_reading, (void *)plugin) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_detach(thread);
    return has_started;
}

static void start_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    subscribers = NULL;
    has_thread = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_child);
}

void sp_gpu_monitor_add(const struct sp_gpu_plugin *plugin, struct sp_recording *recording,
                        bool repeats)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct subscriber *subscriber = malloc(sizeof *subscriber);
    if (!subscriber)
        return;
    sp_recording_retain(recording);
    pthread_mutex_lock(&lock);
    drop_sealed();
    *subscriber = (struct subscriber){recording, subscribers};
    subscribers = subscriber;
    if (repeats && !has_thread)
        has_thread = start_thread(plugin);
    pthread_mutex_unlock(&lock);
}
