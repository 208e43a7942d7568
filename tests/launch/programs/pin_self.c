/* pin_self MODE...: calls sp_pin() with each mode while a second thread runs, and prints the
 * status and the CPUs of both threads. */
#include <pthread.h>
#include <sched.h>
#include <scope_profiler.h>
#include <stdio.h>
#include <unistd.h>

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void print_cpus(pthread_t thread)
{
    cpu_set_t cpus;
    const char *separator = " ";
    pthread_getaffinity_np(thread, sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus)) {
            printf("%s%d", separator, cpu);
            separator = ",";
        }
    }
}

int main(int argc, char **argv)
{
    pthread_t worker;
    if (pthread_create(&worker, NULL, idle, NULL) != 0)
        return 1;
    for (int i = 1; i < argc; i++) {
        printf("%s %d", argv[i], sp_pin(argv[i]));
        print_cpus(pthread_self());
        print_cpus(worker);
        putchar('\n');
    }
    return 0;
}
