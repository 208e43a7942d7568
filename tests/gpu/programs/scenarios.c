/* Programs for the simulated GPUs. The first argument names one. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <scope_profiler.h>

#include "../../support/gpu/simulation.h"

static void work_on(const char *name, void *named, void *stream, int milliseconds)
{
    sp_begin_on_stream(sp_region(name), named);
    sim_launch(stream, milliseconds);
    sp_end(sp_region(name));
}

static void work(const char *name, int milliseconds)
{
    work_on(name, NULL, NULL, milliseconds);
}

static void in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, argument);
    pthread_join(thread, NULL);
}

static void recurse(int levels)
{
    sp_begin(sp_region("recursion"));
    sim_launch(NULL, 1);
    if (levels > 1)
        recurse(levels - 1);
    sp_end(sp_region("recursion"));
}

static void steps(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    int device = rank && *rank == '1';
    sp_begin(sp_region("setup"));
    sim_set_device(device);
    sp_end(sp_region("setup"));
    for (int step = 1; step <= 3; step++) {
        sp_begin(sp_region("step"));
        work("kernel", 10 * step * (1 + device));
        work("copy", 1);
        sp_end(sp_region("step"));
    }
    recurse(3);
}

static void streams(void)
{
    sim_set_device(0);
    void *one = sim_create_stream(true);
    void *other = sim_create_stream(true);
    sim_launch(other, 1000);
    work_on("host", NULL, SIM_PER_THREAD, 0);
    work_on("named", one, one, 7);
    sim_destroy_stream(one);
    work_on("per thread", NULL, SIM_PER_THREAD, 5);
    work_on("all blocking", SIM_LEGACY, other, 9);
    sim_set_device(1);
    work_on("wrong device", other, NULL, 3);
}

/* Regions must not make two streams wait for each other. */
static void overlap(void)
{
    sim_set_device(0);
    void *pair[] = {sim_create_stream(true), sim_create_stream(true)};
    sp_begin_on_stream(sp_region("both"), SIM_LEGACY);
    work_on("launch", NULL, pair[0], 50);
    work_on("launch", NULL, pair[1], 50);
    sp_end(sp_region("both"));
}

static void *work_much(void *device)
{
    sim_set_device(*(int *)device);
    for (int i = 0; i < 3000; i++)
        work_on("threaded", NULL, SIM_PER_THREAD, 1 + *(int *)device);
    return NULL;
}

static void threads(void)
{
    static int devices[] = {0, 1, 0, 1};
    pthread_t all[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&all[i], NULL, work_much, &devices[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
    printf("%d\n", sim_event_count());
}

static void destroy(void)
{
    sim_set_device(0);
    sim_hold(SIM_PER_THREAD, true);
    work("reset too soon", 1);
    sp_begin(sp_region("around reset"));
    sim_reset();
    sp_begin(sp_region("without context"));
    sp_end(sp_region("without context"));
    sim_set_device(0);
    sp_end(sp_region("around reset"));
    work("after reset", 2);
    sim_push_new_context(1);
    work("own context", 3);
    sp_flush();
    sim_hold(SIM_PER_THREAD, true);
    work("destroyed too soon", 4);
    sim_pop_context(true);
    sp_begin(sp_region("last"));
    sim_launch(NULL, 5);
    usleep(20000);
    sp_end(sp_region("last"));
    sim_reset();
}

static void *work_beside_capture(void *unused)
{
    sim_set_device(0);
    for (int i = 0; i < 100; i++)
        work_on("beside", NULL, SIM_PER_THREAD, 1);
    work_on("legacy", SIM_LEGACY, SIM_PER_THREAD, 0);
    sp_flush();
    return unused;
}

static void capture(void)
{
    sim_set_device(0);
    void *targets[] = {sim_create_stream(true), SIM_PER_THREAD};
    for (int i = 0; i < 6; i++) {
        void *stream = targets[i % 2];
        sp_begin_on_stream(sp_region("around"), stream);
        work_on("before", stream, stream, 2);
        sp_begin_on_stream(sp_region("into"), stream);
        sim_begin_capture(stream, (enum sim_capture_mode)(i / 2));
        sp_end(sp_region("into"));
        work_on("captured", stream, stream, 3);
        sp_flush();
        in_thread(work_beside_capture, NULL);
        sim_end_capture(stream);
        sp_end(sp_region("around"));
    }
}

static atomic_bool is_done;

static void *keep_capturing(void *unused)
{
    sim_set_device(0);
    void *stream = sim_create_stream(true);
    while (!is_done) {
        sim_begin_capture(stream, SIM_GLOBAL);
        sim_end_capture(stream);
    }
    return unused;
}

static void capture_race(void)
{
    pthread_t thread;
    sim_set_device(0);
    pthread_create(&thread, NULL, keep_capturing, NULL);
    for (int i = 0; i < 5000; i++)
        work_on("racing", NULL, SIM_PER_THREAD, 1);
    is_done = true;
    pthread_join(thread, NULL);
}

static void backlog(void)
{
    sim_set_device(0);
    void *slow = sim_create_stream(false);
    sim_hold(slow, true);
    work_on("slow", slow, slow, 1);
    for (int i = 0; i < 5000; i++)
        work("quick", 1);
    printf("%d\n", sim_event_count());
    for (int i = 0; i < 40000; i++)
        work_on("slow", slow, slow, 1);
    sim_hold(slow, false);
}

static void killed(void)
{
    sim_set_device(0);
    for (int i = 0; i < 3000; i++)
        work("done", 2);
    usleep(2000);
    sim_hold(SIM_PER_THREAD, true);
    work("in flight", 1);
    raise(SIGKILL);
}

static void in_child(void (*function)(void))
{
    int status;
    if (fork() == 0) {
        function();
        exit(0);
    }
    if (wait(&status) < 0 || status != 0)
        exit(1);
}

static void use_own_gpu(void)
{
    sim_set_device(1);
    work("early child", 4);
}

static void leave_inherited(void)
{
    sp_end(sp_region("parent"));
    sp_begin(sp_region("late child"));
    sp_end(sp_region("late child"));
}

static void forks(void)
{
    in_child(use_own_gpu);
    sim_set_device(0);
    work("parent", 1);
    sp_begin(sp_region("parent"));
    sim_launch(NULL, 2);
    in_child(leave_inherited);
    sp_end(sp_region("parent"));
}

static void host_region(void)
{
    sp_begin(sp_region("host"));
    sp_end(sp_region("host"));
}

static void exits(void)
{
    atexit(host_region);
    sim_set_device(0);
    work("device 0", 1);
    sim_set_device(1);
    work("device 1", 2);
    sp_begin(sp_region("open"));
}

static void exit_at_once(int number)
{
    exit(number); // NOLINT(bugprone-signal-handler): jobs do this at their time limit
}

static void interrupted(void)
{
    signal(SIGTERM, exit_at_once);
    sim_set_device(0);
    sp_init("own", 0);
    work("done", 2);
    sp_flush();
    sp_begin(sp_region("open"));
    sim_interrupt_query(SIGTERM);
    for (;;)
        work("interrupted", 1);
}

static void alone(void)
{
    printf("%d\n", unshare(CLONE_THREAD)); /* which only a process's one thread can do */
}

static void fails(void)
{
    sim_set_device(0);
    work("good", 1);
    sp_flush();
    sp_begin(sp_region("bad"));
    sim_fail();
    sp_end(sp_region("bad"));
    work("bad", 1);
}

static void no_regions(void)
{
    sim_set_device(1);
    const atomic_int *readings = dlsym(dlopen("libnvidia-ml.so.1", RTLD_LAZY), "sim_readings");
    while (*readings < 3) /* then the second has been stored */
        usleep(10000);
    pthread_exit(NULL);
}

static void session(void)
{
    sim_set_device(0);
    work("outside", 1);
    sp_init("own", 0);
    work("inside", 2);
    sp_finalize();
}

static void crossed(void)
{
    sim_set_device(0);
    sp_begin(sp_region("outer"));
    sp_begin(sp_region("left open"));
    work("温度", 2);
    sp_end(sp_region("outer"));
}

int main(int count, char **arguments)
{
#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(steps),   SCENARIO(streams),      SCENARIO(overlap),    SCENARIO(threads),
        SCENARIO(destroy), SCENARIO(capture),      SCENARIO(backlog),    SCENARIO(killed),
        SCENARIO(forks),   SCENARIO(capture_race), SCENARIO(exits),      SCENARIO(fails),
        SCENARIO(session), SCENARIO(host_region),  SCENARIO(no_regions), SCENARIO(crossed),
        SCENARIO(alone),   SCENARIO(interrupted),
    };
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
