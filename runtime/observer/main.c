/* scope-observer OUTPUT RUN RANK PID: does for one rank what need not happen on the application's
 * threads. It mirrors the journals to a file server, measures the memory of all the rank's
 * processes, packs the journals of dead children, and ends a rank that exits without telling the
 * profiler.
 *
 * PID is the rank's opener, and standard input its pidfd. The observer is no child of the
 * application, sends it no signal, and holds nothing that the rank waits for before its end. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/descriptor.h"
#include "runtime/base/files.h"
#include "runtime/base/times.h"
#include "runtime/journal/headers.h"
#include "runtime/journal/packing.h"
#include "runtime/observer/ending.h"
#include "runtime/observer/footprint.h"
#include "runtime/observer/mirroring.h"
#include "runtime/run/observations.h"

static bool is_dead_childs(const struct sp_journal_header *header)
{
    unsigned others =
        SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK | SP_JOURNAL_IN_MEMORY | SP_JOURNAL_DISCARDED;
    return header->magic[0] && !(header->flags & others) &&
           sp_process_liveness(&header->process) == SP_DEAD;
}

/* A child that is killed, as a pool's workers are at its end, or that execs, cannot move its
 * journal into the pack. We do that if it is small: a larger one has a full-sized window of events,
 * whose last call the pack might lose. */
static int pack_dead_child(const struct sp_journal_header *header, const char *path, void *context)
{
    static alignas(SP_BLOCK_ALIGNMENT) char bytes[SP_MAX_BLOCK_SIZE];
    (void)context;
    size_t size = header->size;
    if (size < sizeof *header || size > sizeof bytes || !is_dead_childs(header))
        return 0;
    struct sp_store store = {.header = (void *)bytes, .slabs = {{bytes, size, 0}}, .slab_count = 1};
    sp_path(store.path, "%s", path);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    /* It may have grown between the look at its header and its death. */
    if (sp_read_at(fd, bytes, size, 0) == 0 && store.header->size == size &&
        is_dead_childs(store.header))
        sp_packing_append(&store, NULL);
    close(fd);
    return 0;
}

enum { SHORTEST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 250 };

struct observer {
    struct sp_run_folder folder;
    int rank;
    struct sp_process opener;
    int pidfd;   /* or -1 before Linux 5.3 */
    int signals; /* those that announce the end of a job */
    int64_t start_ns, next_look_ns;
    struct sp_footprint footprint;
    struct sp_mirroring mirroring;
};

/* All signals are blocked, and stay so: these only ask for a last copy before the kill. */
static int watch_signals(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    return signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Looks thin out as the run grows old, and take at most 0.25 % of a CPU. */
static void look(struct observer *self)
{
    int64_t now_ns = sp_clock_ns(CLOCK_MONOTONIC);
    if (now_ns < self->next_look_ns)
        return;
    char journals[PATH_MAX];
    sp_rank_path(journals, self->folder.local, self->rank, "");
    sp_headers_visit(journals, pack_dead_child, NULL);
    if (sp_footprint_update(&self->footprint, &self->opener, journals))
        sp_observations_store(&self->folder, self->rank, &self->footprint.peak_bytes,
                              sizeof self->footprint.peak_bytes,
                              offsetof(struct sp_observations, peak_memory_bytes));
    int64_t pause_ms = (now_ns - self->start_ns) / 100 / 1000000;
    int64_t affordable_ms = 400 * self->footprint.search_ns / 1000000;
    pause_ms = pause_ms < SHORTEST_PAUSE_MS  ? SHORTEST_PAUSE_MS
               : pause_ms > LONGEST_PAUSE_MS ? LONGEST_PAUSE_MS
                                             : pause_ms;
    self->next_look_ns = now_ns + 1000000 * (pause_ms > affordable_ms ? pause_ms : affordable_ms);
}

/* Returns whether the opener is still alive. */
static bool wait_for_opener(struct observer *self, int most_ms)
{
    int64_t until_look_ms = (self->next_look_ns - sp_clock_ns(CLOCK_MONOTONIC)) / 1000000 + 1;
    int pause_ms = until_look_ms < most_ms ? (int)until_look_ms : most_ms;
    struct pollfd sources[] = {{self->pidfd, POLLIN, 0}, {self->signals, POLLIN, 0}};
    struct signalfd_siginfo signal;
    poll(sources, 2, pause_ms > 0 ? pause_ms : 0);
    if (sources[1].revents && read(self->signals, &signal, sizeof signal) > 0)
        sp_mirroring_hurry(&self->mirroring);
    return self->pidfd >= 0 ? !sources[0].revents : sp_process_liveness(&self->opener) == SP_ALIVE;
}

/* mpirun, or a pipeline, waits for whoever holds its pipes, and the main thread may be stalled. */
static void *release_stderr_in_time(void *context)
{
    enum { PATIENCE_MS = 5000 };
    const struct observer *self = context;
    while (self->pidfd >= 0 ? poll(&(struct pollfd){self->pidfd, POLLIN, 0}, 1, -1) <= 0
                            : sp_process_liveness(&self->opener) == SP_ALIVE)
        sp_sleep_ms(1000);
    sp_sleep_ms(PATIENCE_MS);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    return NULL;
}

static void observe(struct observer *self)
{
    const struct sp_run_folder *folder = &self->folder;
    bool is_mirrored = folder->node_place != 0;
    self->start_ns = sp_clock_ns(CLOCK_MONOTONIC);
    self->next_look_ns = self->start_ns + SHORTEST_PAUSE_MS * INT64_C(1000000);
    if (is_mirrored) {
        sp_mirroring_start(&self->mirroring, folder, self->rank);
        pthread_create(&(pthread_t){0}, NULL, release_stderr_in_time, self);
    }
    for (int pause_ms = SHORTEST_PAUSE_MS; wait_for_opener(self, pause_ms);) {
        look(self);
        pause_ms = is_mirrored ? sp_mirroring_step(&self->mirroring) : LONGEST_PAUSE_MS;
    }
    int wait_status = sp_ending_wait_status(&self->opener, self->pidfd);
    int64_t signal = wait_status >= 0 && WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    if (signal)
        sp_observations_store(folder, self->rank, &signal, sizeof signal,
                              offsetof(struct sp_observations, fatal_signal));
    if (folder->kind == SP_RUN_LAUNCH &&
        sp_ending_conclude(folder, self->rank, (pid_t)self->opener.pid, wait_status)) {
        sp_mirroring_unlock(&self->mirroring);
        sp_ending_depart(folder, self->rank, wait_status != 0);
    }
    dup2(STDOUT_FILENO, STDERR_FILENO);
    if (is_mirrored)
        sp_mirroring_finish(&self->mirroring);
}

int main(int argc, char **argv)
{
    static struct observer self;
    struct sp_error error;
    struct stat input;
    if (argc != 5) {
        fprintf(stderr, "scope-observer is a part of scope-profiler, and not to be run by hand\n");
        return EXIT_FAILURE;
    }
    sp_descriptors_close_inherited(STDERR_FILENO);
    (void)!chdir("/");
    self.rank = (int)strtol(argv[3], NULL, 10);
    self.pidfd = fstat(STDIN_FILENO, &input) == 0 && !S_ISCHR(input.st_mode) ? STDIN_FILENO : -1;
    self.opener = sp_process_of(strtol(argv[4], NULL, 10));
    self.signals = watch_signals();
    /* A short job may be over, and its run removed. */
    if (sp_run_folder_open(&self.folder, argv[1], argv[2], &error) == 0)
        observe(&self);
    return EXIT_SUCCESS;
}
