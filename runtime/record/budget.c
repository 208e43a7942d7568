#include "runtime/record/budget.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/stack.h"

/* The file "spent" has a byte for each share that is taken. Appending to it needs no lock, which a
 * stopped process could hold for good. */
enum { SHARES = 65536, LEAST_SHARE = 64 /* events */, MOST_AT_ONCE = SHARES / 16 };

struct claim {
    struct sp_recording *recording;
    uint64_t wanted; /* events */
};

static void locate_account(char path[PATH_MAX], const char *journal)
{
    sp_path(path, "%.*sspent", (int)(basename(journal) - journal), journal);
}

/* Returns how many shares were taken before these, or -1. */
static off_t take_shares(const struct sp_recording *recording, size_t count)
{
    static const char zeros[MOST_AT_ONCE];
    char path[PATH_MAX];
    locate_account(path, recording->store.path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    const struct sp_counter_plugin *counters = recording->counter_plugin;
    if (counters)
        counters->begin_own_write();
    bool is_taken =
        sp_size_allowed(4 * (uint64_t)SHARES) && write(fd, zeros, count) == (ssize_t)count;
    if (counters)
        counters->end_own_write(is_taken ? count : 0);
    off_t end = is_taken ? lseek(fd, 0, SEEK_CUR) : -1;
    close(fd);
    return end < 0 ? -1 : end - (off_t)count;
}

/* Asking takes as long as a thousand regions. So the rank's first process takes much at once, and
 * a child more the more it has used. */
static void claim_events(void *context)
{
    const struct claim *claim = context;
    struct sp_recording *recording = claim->recording;
    uint64_t budget = recording->max_events;
    uint64_t share = budget / SHARES + LEAST_SHARE;
    uint64_t ahead = recording->starts_small ? recording->granted_events / 2 : budget / 16;
    uint64_t count = (claim->wanted + ahead) / share + 1;
    count = count < MOST_AT_ONCE ? count : MOST_AT_ONCE;
    off_t before = take_shares(recording, count);
    uint64_t spent = before < 0 ? recording->granted_events : (uint64_t)before * share;
    if (spent < budget)
        recording->granted_events +=
            count * share < budget - spent ? count * share : budget - spent;
}

bool sp_budget_covers(struct sp_recording *recording, uint64_t events)
{
    uint64_t needed = recording->spooled_events + events;
    if (needed > recording->granted_events)
        sp_stack_call(SP_STACK_SMALL, claim_events,
                      &(struct claim){recording, needed - recording->granted_events});
    return needed <= recording->granted_events;
}

void sp_budget_release(const struct sp_recording *recording)
{
    char path[PATH_MAX];
    locate_account(path, recording->store.path);
    unlink(path);
}
