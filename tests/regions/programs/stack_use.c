/* Makes each kind of call on a fiber, and prints how many bytes of its stack that took. With an
 * argument it opens a run of its own. */
#include <pthread.h>
#include <scope_profiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { PAINT = 0x5a };

static char stack[1 << 20];

static void measure(const char *name, void (*call)(void))
{
    static ucontext_t home;
    static ucontext_t fiber;
    memset(stack, PAINT, sizeof stack);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, call, 0);
    swapcontext(&home, &fiber);
    size_t unused = 0;
    while (stack[unused] == PAINT)
        unused++;
    printf("%s %zu\n", name, sizeof stack - unused);
    fflush(stdout);
}

#define CALL(name, statements)                                                                     \
    static void name(void)                                                                         \
    {                                                                                              \
        statements;                                                                                \
    }

static void enter(const char *name, int count)
{
    for (int region = sp_region(name); count > 0; count--) {
        sp_begin(region);
        sp_end(region);
    }
}

CALL(init, sp_init("own", 0))
CALL(first, enter("first", 1))
CALL(many, enter("many", 50000))
CALL(deep, for (int i = 0; i < 5000; i++) sp_begin(sp_region("deep")))
CALL(crossed, sp_end(sp_region("never begun")))
CALL(statistics, sp_num_calls(sp_region("many")))
CALL(flush, sp_flush())
CALL(pin, sp_pin("cores"))
CALL(reset, sp_reset())
CALL(finalize, sp_finalize())
CALL(exec, execl("/missing", "missing", NULL))

static void *on_thread(void *unused)
{
    measure("thread", first);
    return unused;
}

#ifdef WITH_MPI
/* Little of this is MPI's own. */
CALL(messages,
     for (int i = 0; i < 20000; i++) MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD))
CALL(collectives, for (int i = 0; i < 20000; i++) MPI_Barrier(MPI_COMM_SELF))
#endif

int main(int argc, char **argv)
{
    (void)argv;
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
    measure("messages", messages);
    measure("collectives", collectives);
#endif
    if (argc > 1)
        measure("init", init);
    measure("first", first);
    measure("many", many);
    pthread_t thread;
    pthread_create(&thread, NULL, on_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        measure("child", many);
        _exit(0);
    }
    wait(NULL);
    measure("statistics", statistics);
    measure("crossed", crossed);
    measure("deep", deep);
    measure("flush", flush);
    measure("pin", pin);
    measure("exec", exec);
    measure("reset", reset);
    measure("finalize", finalize);
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
