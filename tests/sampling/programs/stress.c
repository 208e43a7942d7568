/* Allocates, forks, loads libraries, starts threads and enters regions, all at once.
 * Usage: stress MILLISECONDS LIBRARY LIBRARY */
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <scope_profiler.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static atomic_int is_over;
static char **libraries;

static void allocate(void)
{
    void *volatile blocks[64];
    for (size_t i = 0; i < 64; i++)
        if ((blocks[i] = malloc(16 << i % 15)))
            memset(blocks[i], 1, 16);
    for (size_t i = 0; i < 64; i++)
        free(blocks[i]);
}

static void load(void)
{
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(libraries[i], RTLD_NOW);
        void (*enter)(int steps);
        if (!library || !(*(void **)&enter = dlsym(library, "enter")))
            abort();
        enter(50000);
        dlclose(library);
    }
}

static void spawn(void)
{
    static atomic_int count;
    int kind = count++ % 3;
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        allocate();
        WORK(kind * 3);
        if (kind == 1)
            execv("/bin/true", (char *[]){"true", NULL});
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
}

static void *live_briefly(void *unused)
{
    void *callers[16];
    allocate();
    backtrace(callers, 16);
    WORK(1);
    return unused;
}

static void start_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, live_briefly, NULL) != 0 || pthread_join(thread, NULL) != 0)
        abort();
}

static void nest(void)
{
    static _Thread_local unsigned seed;
    int regions[40];
    for (int i = 0; i < 40; i++)
        sp_begin(regions[i] = sp_region(i < 34 || rand_r(&seed) % 2 ? "left" : "right"));
    WORK(0.01);
    for (int i = 40; i-- > 0;)
        sp_end(regions[i]);
}

static void *repeat(void *job)
{
    do
        (*(void (**)(void))job)();
    while (!is_over);
    return NULL;
}

int main(int argc, char **argv)
{
    static void (*jobs[])(void) = {allocate, allocate, load,         load,
                                   spawn,    spawn,    start_thread, nest};
    enum { JOBS = sizeof jobs / sizeof *jobs };
    pthread_t threads[JOBS];
    if (argc != 4)
        return 2;
    libraries = argv + 2;
    for (int i = 0; i < JOBS; i++)
        pthread_create(&threads[i], NULL, repeat, (void *)&jobs[i]);
    while (clock() < strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000))
        usleep(5000);
    is_over = 1;
    for (int i = 0; i < JOBS; i++)
        pthread_join(threads[i], NULL);
    puts("survived");
    return 0;
}
