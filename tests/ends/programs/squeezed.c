/* A job that has little of one resource left when it ends.
 *     squeezed RESOURCE LEFT RANK
 * RANK is -1 for all. LEFT is a number of descriptors, processes or files, or else KiB. Build it
 * with USE_MPI for an MPI program, and with USE_SESSION for one that has a run of its own. */
#include <fcntl.h>
#include <scope_profiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <ucontext.h>
#include <unistd.h>
#ifdef USE_MPI
#include <mpi.h>
#endif

enum { KIB = 1024, CALLS = 2000 };

static const char *resource;
static long left;
static int rank, squeezed_rank;

static int is(const char *name)
{
    return strcmp(resource, name) == 0;
}

static void limit(int kind, long value)
{
    if (setrlimit(kind, &(struct rlimit){(rlim_t)value, (rlim_t)value}) < 0)
        abort();
}

static long read_status(const char *field)
{
    char text[8192] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    if (read(fd, text, sizeof text - 1) < 0)
        abort();
    close(fd);
    return atol(strstr(text, field) + strlen(field));
}

static void use_up_descriptors(void)
{
    enum { MOST = 256 };
    int held[MOST];
    int count = 0;
    limit(RLIMIT_NOFILE, MOST);
    while ((held[count] = open("/dev/null", O_RDONLY)) >= 0)
        count++;
    for (long i = 0; i < left && count > 0; i++)
        close(held[--count]);
}

/* The test removes what is called filler. */
static void fill(const char *folder)
{
    static char name[256];
    struct statvfs disk;
    snprintf(name, sizeof name, "%s/filler", folder);
    int fd = open(name, O_WRONLY | O_CREAT, 0600);
    fstatvfs(fd, &disk);
    posix_fallocate(fd, 0, (off_t)(disk.f_bavail * disk.f_frsize) - left * KIB);
    close(fd);
}

static void use_up_files(void)
{
    static char name[256];
    struct statvfs disk;
    for (int i = 0; statvfs(".", &disk) == 0 && (long)disk.f_favail > left; i++) {
        snprintf(name, sizeof name, "filler-%d", i);
        close(open(name, O_WRONLY | O_CREAT, 0600));
    }
}

static long count_used(const char *folder)
{
    struct statvfs disk;
    if (!folder || statvfs(folder, &disk) < 0)
        abort();
    return (long)((disk.f_blocks - disk.f_bfree) * disk.f_frsize / KIB);
}

static void squeeze(void)
{
    if (is("measure"))
        printf("%ld %ld %ld\n", read_status("VmPeak:"), count_used(getenv("TMPDIR")),
               count_used("/dev/shm"));
    if (is("address"))
        limit(RLIMIT_AS, (read_status("VmSize:") + left) * KIB);
    if (is("data"))
        limit(RLIMIT_DATA, (read_status("VmData:") + left) * KIB);
    if (is("descriptors"))
        use_up_descriptors();
    if (is("processes")) /* its user runs nothing else, but for mpirun and the other rank */
        limit(RLIMIT_NPROC, read_status("Threads:") + left);
    if (is("disk") || is("tmpdir") || is("shm"))
        fill(is("disk") ? "." : is("shm") ? "/dev/shm" : getenv("TMPDIR"));
    if (is("files"))
        use_up_files();
}

static void wait_for_all(void)
{
#ifdef USE_MPI
    MPI_Barrier(MPI_COMM_WORLD);
#endif
}

static void begin(void)
{
#ifdef USE_MPI
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    if (is("address-at-init") && rank == squeezed_rank)
        limit(RLIMIT_AS, (read_status("VmSize:") + left) * KIB);
#ifdef USE_SESSION
    sp_init("profiling_data", rank);
#endif
}

/* Its later work needs what the job has been saving. */
static void end(void)
{
#ifdef USE_SESSION
    sp_finalize();
#endif
#ifdef USE_MPI
    MPI_Finalize();
#endif
    size_t size = (is("address") || is("data")) && left > 8 * KIB ? (left - 8 * KIB) * KIB : 0;
    int failed = size && mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                              0) == MAP_FAILED;
    fputs(failed ? "out of memory\n" : "result saved\n", stdout);
    exit(0);
}

static void call_on_stack(void (*function)(void), size_t size)
{
    enum { GUARD = 256 * KIB };
    static ucontext_t caller;
    static ucontext_t fiber;
    char *memory = mmap(NULL, GUARD + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + GUARD, size, PROT_READ | PROT_WRITE);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory + GUARD, .ss_size = size};
    fiber.uc_link = &caller;
    makecontext(&fiber, function, 0);
    swapcontext(&caller, &fiber);
}

int main(int argc, char **argv)
{
    static char output[BUFSIZ];
    if (argc != 4)
        return 2;
    setvbuf(stdout, output, _IOFBF, sizeof output);
    resource = argv[1];
    left = atol(argv[2]);
    squeezed_rank = atoi(argv[3]);
    is("first-stack") ? call_on_stack(begin, (size_t)left * KIB) : begin();
    int region = sp_region("work");
    for (int i = 0; i < CALLS; i++) {
        sp_begin(region);
        sp_end(region);
    }
    wait_for_all();
    int is_squeezed = squeezed_rank < 0 || squeezed_rank == rank;
    if (is_squeezed)
        squeeze();
    wait_for_all();
    is_squeezed &&is("stack") ? call_on_stack(end, (size_t)left * KIB) : end();
}
