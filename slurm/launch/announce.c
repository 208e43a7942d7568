#include "slurm/launch/announce.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/error.h"
#include "runtime/base/files.h"
#include "runtime/base/intern.h"

/* A rank that starts later than PATIENCE_MS after the first repeats the message. */
enum { PATIENCE_MS = 2000, POLL_MS = 20 };

static sigset_t ending_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

/* Returns false at once if the job is being ended, since SIGKILL may follow closely. The signal
 * stays pending. */
static bool pause_briefly(void)
{
    sigset_t signals = ending_signals();
    int number = sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = POLL_MS * 1000000L});
    if (number > 0)
        raise(number);
    return number <= 0;
}

/* The number of listeners, or -1 once the file is gone. Opening it gets past NFS's cache. */
static off_t count_listeners(const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -1;
    off_t count = fstat(fd, &status) == 0 ? status.st_size : -1;
    close(fd);
    return count;
}

static void speak(const char *path, const struct sp_job *job, const char *text)
{
    sp_warn("%s", text);
    for (int waited = 0; waited < PATIENCE_MS; waited += POLL_MS)
        if (count_listeners(path) >= job->size - 1 || !pause_briefly())
            break;
    unlink(path);
}

/* Adds one byte to the file, and stays until the speaker is done: mpirun kills all ranks when the
 * first one exits. Returns false if no speaker was there after all. */
static bool listen_to(const char *path, const struct sp_job *job)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    /* Without the byte, the speaker only waits longer. */
    if (sp_size_allowed((uint64_t)job->size))
        sp_write_at(fd, ".", 1, 0);
    close(fd);
    for (int waited = 0; waited < 2 * PATIENCE_MS; waited += POLL_MS)
        if (count_listeners(path) < 0 || !pause_briefly())
            return true;
    unlink(path);
    return false;
}

static bool announce_in(const char *folder, const struct sp_job *job, const char *text)
{
    char path[PATH_MAX];
    if (!folder || !*folder ||
        sp_path(path, "%s/.scope-launch-%s-%016" PRIx64, folder, job->key,
                sp_hash(text, strlen(text))) < 0)
        return false;
    if (sp_create_marker(path) < 0)
        return errno == EEXIST && listen_to(path, job);
    speak(path, job, text);
    return true;
}

void sp_announce(const struct sp_job *job, const char *text)
{
    /* A signal takes effect once the file is removed. */
    sigset_t blocked = ending_signals();
    sigset_t before;
    sigprocmask(SIG_BLOCK, &blocked, &before);

    /* Those that all nodes are likely to share come first. */
    const char *folders[] = {".", getenv("HOME"), getenv("TMPDIR"), "/tmp"};
    bool announced = false;
    for (size_t i = 0; job->size > 1 && !announced && i < sizeof folders / sizeof *folders; i++)
        announced = announce_in(folders[i], job, text);
    if (!announced)
        sp_warn("%s", text);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void sp_warnings_add(struct sp_warnings *warnings, const char *format, ...)
{
    if (warnings->count == sizeof warnings->at / sizeof *warnings->at)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warnings->at[warnings->count++].text, sizeof warnings->at->text, format, arguments);
    va_end(arguments);
}
