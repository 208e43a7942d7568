/* Does what its arguments say, one step each. A step that starts with "@N:" is for rank N only, and
 * one that starts with "!N:" for all others. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <scope_profiler.h>

static long rank;

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static void repeat(const char *name, long calls)
{
    int region = sp_region(name);
    for (long i = 0; i < calls; i++) {
        sp_begin(region);
        sp_end(region);
    }
}

/* Rank r calls its own region (r + 1) * calls times. */
static void own_region(long calls)
{
    char name[32];
    snprintf(name, sizeof name, "rank-%ld", rank);
    repeat(name, (rank + 1) * calls);
}

static void print_sum_of_ranks(void)
{
    long sum = 0;
    MPI_Allreduce(&rank, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("sum %ld\n", sum);
}

static void await(const char *file)
{
    while (access(file, F_OK) != 0)
        usleep(2000);
}

static void take_step(const char *verb, const char *argument)
{
    if (strcmp(verb, "mpi") == 0)
        MPI_Init(NULL, NULL);
    else if (strcmp(verb, "sum") == 0)
        print_sum_of_ranks();
    else if (strcmp(verb, "mpi-end") == 0)
        MPI_Finalize();
    else if (strcmp(verb, "session") == 0)
        sp_init(argument, (int)rank);
    else if (strcmp(verb, "session-end") == 0)
        sp_finalize();
    else if (strcmp(verb, "begin") == 0)
        sp_begin(sp_region(argument));
    else if (strcmp(verb, "end") == 0)
        sp_end(sp_region(argument));
    else if (strcmp(verb, "call") == 0)
        repeat(argument, 1);
    else if (strcmp(verb, "own") == 0)
        own_region(number(argument));
    else if (strcmp(verb, "sleep") == 0)
        usleep(1000 * (useconds_t)number(argument));
    else if (strcmp(verb, "touch") == 0)
        close(creat(argument, 0600));
    else if (strcmp(verb, "await") == 0)
        await(argument);
    else if (strcmp(verb, "kill") == 0)
        (void)raise(SIGKILL);
    else
        abort();
}

int main(int argc, char **argv)
{
    const char *text = getenv("OMPI_COMM_WORLD_RANK");
    text = text ? text : getenv("SLURM_PROCID");
    rank = text ? number(text) : 0;
    for (int i = 1; i < argc; i++) {
        char *step = argv[i];
        if (*step == '@' || *step == '!') {
            if ((number(step + 1) == rank) != (*step == '@'))
                continue;
            step = strchr(step, ':') + 1;
        }
        const char *verb = strsep(&step, ":");
        take_step(verb, step ? step : "");
    }
    return 0;
}
