#include "runtime/modules/ticker.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "runtime/base/files.h"
#include "runtime/own_work.h"

enum { INTERVAL_NS = 250000000 };

struct subscriber {
    struct sp_recording *recording;
    void (*tick)(struct sp_recording *recording);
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

bool sp_ticker_has_recordings(void)
{
    pthread_mutex_lock(&lock);
    drop_sealed();
    bool has_any = subscribers != NULL;
    pthread_mutex_unlock(&lock);
    return has_any;
}

/* A tick may be slow, so it runs without the lock. */
void sp_ticker_tick(void)
{
    enum { MOST = 64 };
    struct subscriber due[MOST];
    int count = 0;
    pthread_mutex_lock(&lock);
    drop_sealed();
    for (const struct subscriber *each = subscribers; each && count < MOST; each = each->next) {
        sp_recording_retain(each->recording);
        due[count++] = *each;
    }
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < count; i++) {
        due[i].tick(due[i].recording);
        sp_recording_release(due[i].recording);
    }
}

/* After a pthread_exit() in main(), this thread must not keep the process alive. */
static bool has_main_thread_left(void)
{
    char status[1024];
    const char *name_end =
        sp_read_text("/proc/self/stat", status, sizeof status) > 0 ? strrchr(status, ')') : NULL;
    return name_end && strncmp(name_end, ") Z", 3) == 0;
}

static void *keep_ticking(void *unused)
{
    (void)unused;
    SP_OWN_WORK_SCOPE;
    prctl(PR_SET_NAME, "scope-ticker");
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = INTERVAL_NS}, NULL);
        bool is_wanted = !has_main_thread_left();
        pthread_mutex_lock(&lock);
        drop_sealed();
        has_thread = is_wanted = is_wanted && subscribers;
        pthread_mutex_unlock(&lock);
        if (!is_wanted)
            return NULL;
        sp_ticker_tick();
    }
}

/* The application's signals are not for it. */
static bool start_thread(void)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* the journal's guard needs it */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&thread, NULL, keep_ticking, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_detach(thread);
    return has_started;
}

void sp_ticker_forked(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    subscribers = NULL;
    has_thread = false;
}

void sp_ticker_add(struct sp_recording *recording, void (*tick)(struct sp_recording *recording),
                   bool needs_thread)
{
    struct subscriber *subscriber = malloc(sizeof *subscriber);
    if (!subscriber)
        return;
    sp_recording_retain(recording);
    pthread_mutex_lock(&lock);
    drop_sealed();
    *subscriber = (struct subscriber){recording, tick, subscribers};
    subscribers = subscriber;
    if (needs_thread && !has_thread)
        has_thread = start_thread();
    pthread_mutex_unlock(&lock);
}
