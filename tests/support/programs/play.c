/* Plays the steps on its command line; see `steps` below. "@2:STEP" is for rank 2 alone, "+NAME"
 * enters a region and "-NAME" leaves it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <scope_profiler.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static void play(const char *step);

static int own_rank(void)
{
    const char *text = getenv("OMPI_COMM_WORLD_RANK");
    text = text ? text : getenv("SLURM_PROCID");
    return text ? atoi(text) : 0;
}

/* "N:REST" */
static long split(const char *argument, const char **rest)
{
    char *end;
    long number = strtol(argument, &end, 10);
    *rest = *end ? end + 1 : end;
    return number;
}

/* Every call must leave errno alone. */
static void call_many(const char *argument)
{
    const char *name;
    long count = split(argument, &name);
    int region = sp_region(name);
    errno = EDOM;
    for (long i = 0; i < count; i++) {
        sp_begin(region);
        sp_end(region);
    }
    if (errno != EDOM)
        abort();
}

static void recurse(const char *argument)
{
    const char *name;
    long depth = split(argument, &name);
    for (long i = 0; i < 2 * depth; i++)
        if ((i < depth ? sp_begin : sp_end)(sp_region(name)) != SP_OK)
            abort();
}

/* N regions, each with the same N inside it. */
static void square(const char *argument)
{
    int count = atoi(argument);
    int regions[count];
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "r%d", i);
        regions[i] = sp_region(name);
    }
    for (int outer = 0; outer < count; outer++) {
        sp_begin(regions[outer]);
        for (int inner = 0; inner < count; inner++) {
            sp_begin(regions[inner]);
            sp_end(regions[inner]);
        }
        sp_end(regions[outer]);
    }
}

static void name_regions(const char *argument)
{
    for (long i = atol(argument); i > 0; i--) {
        char name[32];
        snprintf(name, sizeof name, "named %ld", i);
        sp_region(name);
    }
}

static void *play_on_thread(void *step)
{
    play(step);
    return NULL;
}

static void together(const char *argument)
{
    const char *step;
    long count = split(argument, &step);
    pthread_t threads[count];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, play_on_thread, (void *)step) != 0)
            abort();
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void in_background(const char *step)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, play_on_thread, (void *)step) != 0)
        abort();
}

static void repeat(const char *argument)
{
    const char *step;
    for (long count = split(argument, &step); count > 0; count--)
        play(step);
}

static void in_child(const char *step)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        play(step);
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
}

static void from_file(const char *path)
{
    FILE *file = fopen(path, "r");
    char *line = NULL;
    size_t size;
    for (ssize_t length; file && (length = getline(&line, &size, file)) > 0;) {
        line[length - 1] = '\0';
        play(line);
    }
    free(line);
    if (!file || fclose(file) != 0)
        abort();
}

static void touch(const char *prefix)
{
    char path[256];
    snprintf(path, sizeof path, "%s%d", prefix, own_rank());
    close(creat(path, 0666));
}

static void await(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(2000);
}

static void nap(const char *milliseconds)
{
    usleep(1000 * (useconds_t)atoi(milliseconds));
}

/* As daemons do; then it takes the numbers for a file of its own. */
static void replace_descriptors(const char *path)
{
    close_range(STDERR_FILENO + 1, ~0U, 0);
    for (int i = 0; i < 100; i++)
        open(path, O_RDWR | O_CREAT | O_APPEND, 0666);
}

/* The file gets the number of stderr. */
static void replace_stderr(const char *path)
{
    close(STDERR_FILENO);
    if (creat(path, 0666) != STDERR_FILENO)
        abort();
}

static void on_child(int number)
{
    _exit(number);
}

static void forbid_children(const char *unused)
{
    (void)unused;
    (void)signal(SIGCHLD, on_child);
}

static void on_small_stack(const char *step)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 32 << 10);
    if (pthread_create(&thread, &attributes, play_on_thread, (void *)step) != 0)
        abort();
    pthread_join(thread, NULL);
}

static void shell(const char *command)
{
    if (system(command) != 0)
        abort();
}

static void change_folder(const char *path)
{
    if (chdir(path) != 0)
        abort();
}

static void crash(const char *kind)
{
    int protection = strcmp(kind, "bus") == 0 ? PROT_WRITE : PROT_NONE;
    *(volatile char *)mmap(NULL, 1, protection, MAP_SHARED, memfd_create("empty", 0), 0) = 1;
}

static void leave(const char *status)
{
    exit(atoi(status));
}

static void leave_at_once(const char *status)
{
    _exit(atoi(status));
}

/* As Go's runtime ends: libc learns nothing of it. */
static void leave_raw(const char *status)
{
    syscall(SYS_exit_group, atoi(status));
}

/* The stream stays open, for exit() to flush. */
static void print_to(const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file || fputs("result\n", file) < 0) // NOLINT(clang-analyzer-unix.Stream)
        abort();
}

static void on_bus_error(int number)
{
    _exit(100 + number);
}

static void block_signals(const char *unused)
{
    (void)unused;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

/* It must find no handler there, and then its own. */
static void handle_bus_errors(const char *how)
{
    struct sigaction old = {0};
    if (strcmp(how, "signal") == 0)
        old.sa_handler = signal(SIGBUS, on_bus_error);
    else if (strcmp(how, "sysv") == 0)
        old.sa_handler = __sysv_signal(SIGBUS, on_bus_error);
    else
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_bus_error}, &old);
    if (old.sa_handler != SIG_DFL || sigaction(SIGBUS, NULL, &old) < 0 ||
        old.sa_handler != on_bus_error)
        abort();
}

/* "MIB:STEP" */
static void holding_memory(const char *argument)
{
    const char *step;
    size_t size = (size_t)split(argument, &step) << 20;
    void *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    play(step);
    munmap(memory, size);
}

/* "A&B" */
static void in_turn(const char *argument)
{
    char *first = strndup(argument, strcspn(argument, "&"));
    play(first);
    play(argument + strlen(first) + 1);
    free(first);
}

static void send_signal(const char *number)
{
    kill(getpid(), atoi(number));
}

static void profiler_call(const char *call)
{
    int status = strncmp(call, "init ", 5) == 0    ? sp_init(call + 5, own_rank())
                 : strncmp(call, "begin ", 6) == 0 ? sp_begin(atoi(call + 6))
                 : strncmp(call, "end ", 4) == 0   ? sp_end(atoi(call + 4))
                 : strcmp(call, "flush") == 0      ? sp_flush()
                 : strcmp(call, "reset") == 0      ? sp_reset()
                 : strcmp(call, "active") == 0     ? sp_is_active()
                                                   : sp_finalize();
    printf("%s: %d\n", call, status);
}

static void show_statistics(const char *name)
{
    sp_region_stats stats;
    int status = sp_get_region_stats(sp_region(name), &stats);
    printf("%d %ld %ld %ld %ld %ld\n", status, (long)sp_num_calls(sp_region(name)),
           (long)stats.calls, (long)stats.total_ns, (long)stats.min_ns, (long)stats.max_ns);
}

static void mpi_call(const char *call)
{
#ifdef WITH_MPI
    if (strcmp(call, "init") == 0)
        MPI_Init(NULL, NULL);
    else if (strcmp(call, "barrier") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    else if (strcmp(call, "finalize") == 0)
        MPI_Finalize();
    else
        MPI_Abort(MPI_COMM_WORLD, atoi(call + strlen("abort ")));
#else
    (void)call;
    abort();
#endif
}

static const struct {
    const char *name;
    void (*play)(const char *argument);
} steps[] = {
    {"calls", call_many},
    {"recurse", recurse},
    {"square", square},
    {"name", name_regions},
    {"threads", together},
    {"background", in_background},
    {"repeat", repeat},
    {"fork", in_child},
    {"file", from_file},
    {"touch", touch},
    {"await", await},
    {"sleep", nap},
    {"sh", shell},
    {"chdir", change_folder},
    {"descriptors", replace_descriptors},
    {"stderr", replace_stderr},
    {"childless", forbid_children},
    {"small", on_small_stack},
    {"crash", crash},
    {"exit", leave},
    {"_exit", leave_at_once},
    {"raw_exit", leave_raw},
    {"print", print_to},
    {"handle_bus", handle_bus_errors},
    {"block_signals", block_signals},
    {"hold", holding_memory},
    {"both", in_turn},
    {"kill", send_signal},
    {"sp", profiler_call},
    {"mpi", mpi_call},
    {"stats", show_statistics},
};

static void play(const char *step)
{
    if (*step == '@') {
        if (split(step + 1, &step) == own_rank())
            play(step);
        return;
    }
    if (*step == '+' || *step == '-') {
        (*step == '+' ? sp_begin : sp_end)(sp_region(step + 1));
        return;
    }
    size_t length = strcspn(step, ":");
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (strlen(steps[i].name) == length && strncmp(steps[i].name, step, length) == 0) {
            steps[i].play(step + length + 1);
            return;
        }
    }
    abort();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        play(argv[i]);
    return 0;
}
