#include "runtime/journal/switch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/times.h"
#include "runtime/run/marks.h"

bool sp_switch_set(struct sp_switch *on_off, bool is_off, int64_t now_ns)
{
    int64_t since_ns = 0;
    if (is_off)
        return atomic_compare_exchange_strong(&on_off->off_since_ns, &since_ns, now_ns);
    since_ns = atomic_exchange(&on_off->off_since_ns, 0);
    if (since_ns > 0 && since_ns < now_ns)
        on_off->off_ns += now_ns - since_ns;
    return since_ns != 0;
}

static void mark_path(char path[PATH_MAX], const char *journal, bool is_off)
{
    char folder[PATH_MAX];
    sp_path_parent(folder, journal);
    sp_path(path, "%s/" SP_MARK_SWITCHED "%s", folder, is_off ? "off" : "on");
}

bool sp_switch_was_set(const char *journal, bool is_off)
{
    char mark[PATH_MAX];
    mark_path(mark, journal, is_off);
    return sp_exists(mark);
}

static int leave_mark(const char *journal, bool is_off)
{
    char path[PATH_MAX];
    mark_path(path, journal, !is_off);
    unlink(path);
    mark_path(path, journal, is_off);
    return sp_create_marker(path) < 0 && errno != EEXIST ? -1 : 0;
}

/* Through a mapping, since on GPFS the process would not see a write(). */
static enum sp_switch_result switch_mapped(int fd, bool is_off)
{
    struct sp_journal_header *header =
        mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return SP_SWITCH_FAILED;
    bool has_changed = sp_switch_set(&header->on_off, is_off, sp_clock_ns(CLOCK_MONOTONIC));
    munmap(header, sizeof *header);
    return has_changed ? SP_SWITCH_CHANGED : SP_SWITCH_UNCHANGED;
}

static enum sp_switch_result switch_file(int fd, const char *journal, bool is_off)
{
    struct sp_journal_header header;
    if (sp_read_at(fd, &header, sizeof header, 0) < 0 ||
        memcmp(header.magic, SP_JOURNAL_MAGIC, sizeof header.magic) != 0 ||
        header.version > SP_JOURNAL_VERSION || header.state >= SP_JOURNAL_FINISHED ||
        sp_process_liveness(&header.process) != SP_ALIVE)
        return SP_SWITCH_OUT_OF_REACH;
    if (header.flags & SP_JOURNAL_IN_MEMORY) {
        errno = ENOTSUP;
        return SP_SWITCH_FAILED;
    }
    /* The mark first: a process that starts meanwhile then has one or the other. */
    return leave_mark(journal, is_off) < 0 ? SP_SWITCH_FAILED : switch_mapped(fd, is_off);
}

enum sp_switch_result sp_switch_journal(const char *journal, bool is_off, struct sp_error *error)
{
    int fd = open(journal, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return SP_SWITCH_OUT_OF_REACH;
    enum sp_switch_result result = fd < 0 ? SP_SWITCH_FAILED : switch_file(fd, journal, is_off);
    if (result == SP_SWITCH_FAILED && errno == ENOTSUP)
        sp_fail(error, "cannot switch %s: its process could not map it; see --journal-dir",
                journal);
    else if (result == SP_SWITCH_FAILED)
        sp_fail(error, "cannot switch %s: %m", journal);
    if (fd >= 0)
        close(fd);
    return result;
}
