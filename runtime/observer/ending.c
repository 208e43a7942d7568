#include "runtime/observer/ending.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/headers.h"
#include "runtime/record/clock.h"
#include "runtime/run/departure.h"
#include "runtime/run/marks.h"
#include "runtime/run/rendezvous.h"

/* Until its parent has waited for it. */
static int status_of_zombie(const struct sp_process *process)
{
    char text[SP_STAT_SIZE];
    sp_process_read(process->pid, "stat", text, sizeof text);
    const char *code = sp_stat_field(text, SP_STAT_EXIT_CODE);
    bool is_known =
        *code && *sp_stat_field(text, SP_STAT_STATE) == 'Z' &&
        (!process->born || strtoull(sp_stat_field(text, SP_STAT_START), NULL, 10) == process->born);
    return is_known ? (int)strtol(code, NULL, 10) : -1;
}

/* After that, from Linux 6.15, whose headers call this struct pidfd_info and PIDFD_GET_INFO. */
static int status_of_reaped(int pidfd)
{
    enum { INFO_EXIT = 1 << 3 };
    struct info {
        uint64_t mask, cgroup;
        uint32_t ids[11];
        int32_t exit_code;
    } info = {.mask = INFO_EXIT};
    bool is_known =
        ioctl(pidfd, _IOWR(0xff, 11, struct info), &info) == 0 && (info.mask & INFO_EXIT);
    return is_known ? info.exit_code : -1;
}

int sp_ending_wait_status(const struct sp_process *process, int pidfd)
{
    int status = status_of_zombie(process);
    /* It may be between the two. */
    for (int attempt = 0; status < 0 && attempt < 3; attempt++) {
        sp_sleep_ms(attempt);
        status = status_of_reaped(pidfd);
    }
    return status;
}

struct search {
    pid_t pid;
    struct sp_journal_header header;
    char path[PATH_MAX];
};

/* Each exec starts another. */
static int keep_latest(const struct sp_journal_header *header, const char *path, void *context)
{
    struct search *search = context;
    if (header->process.pid == search->pid && (header->flags & SP_JOURNAL_OPENER) &&
        header->ready.monotonic_ns > search->header.ready.monotonic_ns) {
        search->header = *header;
        sp_path(search->path, "%s", path);
    }
    return 0;
}

bool sp_ending_conclude(const struct sp_run_folder *folder, int rank, pid_t pid, int wait_status)
{
    char path[PATH_MAX];
    struct search search = {.pid = pid};
    struct sp_journal_header *header = &search.header;
    if (wait_status < 0 || !WIFEXITED(wait_status))
        return false;
    sp_rank_path(path, folder->local, rank, "");
    sp_headers_visit(path, keep_latest, &search);
    if (!search.path[0] || header->state >= SP_JOURNAL_FINISHED)
        return false;
    header->exit_status = WEXITSTATUS(wait_status);
    if (header->state == SP_JOURNAL_RECORDING) {
        sp_clock_choose(folder->options.clock);
        sp_clock_mark(&header->end);
        header->flags |= SP_JOURNAL_ENDED_UNANNOUNCED;
    }
    bool may_be_in_work = header->flags & (SP_JOURNAL_HAS_REGIONS | SP_JOURNAL_MPI_RANK);
    bool gave_up =
        header->exit_status != 0 && header->state == SP_JOURNAL_RECORDING && may_be_in_work;
    header->state = gave_up ? SP_JOURNAL_ABANDONED : SP_JOURNAL_FINISHED;
    int fd = open(search.path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    int result = sp_write_at(fd, header, sizeof *header, 0);
    return close(fd) == 0 && result == 0;
}

/* A summary would appear after the user's next prompt. */
void sp_ending_depart(const struct sp_run_folder *folder, int rank, bool has_failed)
{
    if (!sp_rank_has_mark(folder, rank, SP_MARK_WRITTEN) &&
        !sp_run_has_mark(folder, SP_MARK_UNFOLLOWED)) {
        struct sp_error text;
        sp_fail(&text, "the program ended without telling the profiler, so %s is written after it",
                folder->options.output);
        sp_run_warn_once(folder, text.text);
    }
    sp_depart(&(struct sp_departure){.folder = folder,
                                     .rank = rank,
                                     .grace_ms = SP_GRACE_MS,
                                     .quiet = true,
                                     .has_failed = has_failed});
}
