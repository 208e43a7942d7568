/* Uses the toy module. With "kill" it ends by SIGKILL; otherwise it is a rank of MPI, and all ranks
 * but the first fetch. With "late" it fetches after MPI_Finalize, and fails. */
#include <mpi.h>
#include <scope_profiler.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void toy_fetch(const char *shelf, int64_t bytes);
int toy_ticks(void);

static __attribute__((noinline)) void fetch_all(const char *shelf, int count)
{
    for (int i = 0; i < count; i++)
        toy_fetch(shelf, i % 100 + 1);
}

static void shop(void)
{
    int region = sp_region("shopping");
    sp_begin(region);
    fetch_all("=tea <b>", 6000);
    sp_end(region);
    for (int i = 0; i < 10; i++) {
        char shelf[16];
        snprintf(shelf, sizeof shelf, "shelf %d", i);
        fetch_all(shelf, 100);
        rmdir(shelf);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "kill") == 0) {
        shop();
        sp_flush();
        if (fork() == 0) {
            sp_begin(sp_region("child"));
            _exit(0);
        }
        wait(NULL);
        while (toy_ticks() == 0)
            usleep(10000);
        raise(SIGKILL);
    }
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank > 0)
        shop();
    MPI_Finalize();
    if (argc > 1 && strcmp(argv[1], "late") == 0) {
        fetch_all("late", 100);
        return 3;
    }
}
