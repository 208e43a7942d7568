/* Does what its arguments say, in order. Counts for the simulated PMU are multiplied by the rank's
 * number plus one.
 *
 *   begin NAME, end NAME      a region
 *   loop N                    N empty regions
 *   work I C F                I instructions, C cycles and F flops
 *   branch B M, memory LINES  more events
 *   evict                     another tool takes the counters
 *   parallel I                I instructions on each of two OpenMP threads
 *   thread ... join           the steps between, on a new thread
 *   fork ... wait             likewise in a child
 *   bind N                    this thread to the Nth of the CPUs that the process began with
 *   touch PAGES, write BYTES, read BYTES, spin MILLISECONDS      real work
 *   reuse                     closes all descriptors, and fills their numbers with a file
 *   check-reuse               fails if that file was read or closed since
 *   childless                 fails if the process has a child
 *   barrier                   waits for all ranks, if built with MPI
 *   init PREFIX, finalize     a session
 *   load LIBRARY              runs its main()
 *   print TEXT, pause, kill, exec COMMAND...
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <scope_profiler.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#include "../../support/pmu/events.h"

enum { REUSED_FDS = 400 };

static uint64_t scale = 1;
static cpu_set_t first_cpus;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "workload: %s failed\n", what);
        exit(1);
    }
}

static uint64_t number(const char *word)
{
    return strtoull(word, NULL, 10);
}

static void count(enum pmu_event event, const char *amount)
{
    void (*simulate)(enum pmu_event, uint64_t) = dlsym(RTLD_DEFAULT, "pmu_count");
    if (simulate)
        simulate(event, scale * number(amount));
}

static void begin(char **words)
{
    sp_begin(sp_region(words[0]));
}

static void end(char **words)
{
    sp_end(sp_region(words[0]));
}

static void loop(char **words)
{
    int region = sp_region("loop");
    for (uint64_t left = number(words[0]); left > 0; left--) {
        sp_begin(region);
        sp_end(region);
    }
}

static void work(char **words)
{
    count(PMU_INSTRUCTIONS, words[0]);
    count(PMU_CYCLES, words[1]);
    count(PMU_FLOPS, words[2]);
}

static void branch(char **words)
{
    count(PMU_BRANCHES, words[0]);
    count(PMU_MISPREDICTIONS, words[1]);
}

static void memory(char **words)
{
    count(PMU_MEMORY_LINES, words[0]);
}

static void evict(char **words)
{
    (void)words;
    void (*simulate)(void) = dlsym(RTLD_DEFAULT, "pmu_evict");
    simulate();
}

static void parallel(char **words)
{
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
#endif
    count(PMU_INSTRUCTIONS, words[0]);
}

static void bind_thread(char **words)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    uint64_t skip = number(words[0]);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &first_cpus) && skip-- == 0)
            CPU_SET(cpu, &only);
    require(sched_setaffinity(0, sizeof only, &only) == 0, "bind");
}

static void touch(char **words)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = number(words[0]) * page;
    volatile char *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED, "mmap");
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        pages[at] = 1;
}

static void transfer(const char *amount, bool writing)
{
    size_t size = number(amount);
    char *data = calloc(size, 1);
    int fd = open("/dev/zero", O_RDWR);
    require(data && fd >= 0, "open");
    require((writing ? write(fd, data, size) : read(fd, data, size)) == (ssize_t)size, "transfer");
    close(fd);
    free(data);
}

static void write_bytes(char **words)
{
    transfer(words[0], true);
}

static void read_bytes(char **words)
{
    transfer(words[0], false);
}

static uint64_t thread_microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return ((uint64_t)time.tv_sec * 1000000) + ((uint64_t)time.tv_nsec / 1000);
}

static void spin(char **words)
{
    uint64_t until = thread_microseconds() + (1000 * number(words[0]));
    while (thread_microseconds() < until)
        continue;
}

static void reuse(char **words)
{
    (void)words;
    for (int fd = 3; fd < REUSED_FDS; fd++)
        close(fd);
    for (int fd = 3; fd < REUSED_FDS; fd++)
        require(open("/proc/self/exe", O_RDONLY) == fd, "reuse");
}

static void check_reuse(char **words)
{
    (void)words;
    for (int fd = 3; fd < REUSED_FDS; fd++)
        require(lseek(fd, 0, SEEK_CUR) == 0, "check-reuse");
}

static void childless(char **words)
{
    (void)words;
    require(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD, "childless");
}

static void barrier(char **words)
{
    (void)words;
#ifdef WITH_MPI
    MPI_Barrier(MPI_COMM_WORLD);
#endif
}

static void init(char **words)
{
    require(sp_init(words[0], 0) == SP_OK, "init");
}

static void finalize(char **words)
{
    (void)words;
    require(sp_finalize() == SP_OK, "finalize");
}

static void load(char **words)
{
    void *library = dlopen(words[0], RTLD_NOW);
    int (*entry)(void) = library ? dlsym(library, "main") : NULL;
    require(entry && entry() == 0, "load");
}

static void print(char **words)
{
    printf("%s\n", words[0]);
}

static void kill_self(char **words)
{
    (void)words;
    raise(SIGKILL);
}

static void pause_self(char **words)
{
    (void)words;
    raise(SIGSTOP);
}

static void exec(char **words)
{
    execvp(words[0], words);
    require(false, "exec");
}

static const struct step {
    const char *name;
    int argument_count;
    void (*run)(char **arguments);
} steps[] = {
    {"begin", 1, begin},         {"end", 1, end},           {"loop", 1, loop},
    {"work", 3, work},           {"branch", 2, branch},     {"memory", 1, memory},
    {"evict", 0, evict},         {"parallel", 1, parallel}, {"bind", 1, bind_thread},
    {"touch", 1, touch},         {"write", 1, write_bytes}, {"read", 1, read_bytes},
    {"spin", 1, spin},           {"reuse", 0, reuse},       {"check-reuse", 0, check_reuse},
    {"childless", 0, childless}, {"barrier", 0, barrier},   {"init", 1, init},
    {"finalize", 0, finalize},   {"load", 1, load},         {"print", 1, print},
    {"pause", 0, pause_self},    {"kill", 0, kill_self},    {"exec", 0, exec},
};

static char **run_step(char **words)
{
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (strcmp(*words, steps[i].name) == 0) {
            steps[i].run(words + 1);
            return words + 1 + steps[i].argument_count;
        }
    }
    require(false, *words);
    return NULL;
}

static char **past(char **words, const char *last)
{
    while (strcmp(*words++, last) != 0)
        continue;
    return words;
}

static void *run_inner(void *argument)
{
    char **words = (char **)argument;
    while (strcmp(*words, "join") != 0 && strcmp(*words, "wait") != 0)
        words = run_step(words);
    return NULL;
}

static void run_thread(char **words)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, run_inner, (void *)words) == 0, "thread");
    pthread_join(thread, NULL);
}

static void run_child(char **words)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        run_inner((void *)words);
        exit(0);
    }
    require(waitpid(child, &status, 0) == child && status == 0, "fork");
}

int main(int argc, char **argv)
{
    (void)argc;
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    scale += rank ? number(rank) : 0;
    sched_getaffinity(0, sizeof first_cpus, &first_cpus);
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
#endif
    for (char **words = argv + 1; *words;) {
        if (strcmp(*words, "thread") == 0) {
            run_thread(words + 1);
            words = past(words, "join");
        } else if (strcmp(*words, "fork") == 0) {
            run_child(words + 1);
            words = past(words, "wait");
        } else {
            words = run_step(words);
        }
    }
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
