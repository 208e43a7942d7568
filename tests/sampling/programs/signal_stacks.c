/* Works with the stack pointer in the heap, as generated code may, in the ways that its arguments
 * name. Fails if a signal wrote there, or if its own signal stacks are not as it left them. */
#include <dlfcn.h>
#include <pthread.h>
#include <scope_profiler.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

enum { SIZE = 64 << 10 };

static __attribute__((noinline)) void spin_at(char *place)
{
    long count = 1000000;
    __asm__ volatile("xchg %%rsp, %1; 1: dec %0; jnz 1b; xchg %%rsp, %1"
                     : "+r"(count), "+r"(place)
                     :
                     : "memory");
}

static void *work_in_heap(void *unused)
{
    char *data = calloc(1, SIZE);
    for (double end = thread_milliseconds() + 60; thread_milliseconds() < end;)
        spin_at(data + SIZE);
    for (int i = 0; i < SIZE; i++)
        CHECK(data[i] == 0);
    free(data);
    return unused;
}

static void plain(void)
{
    work_in_heap(NULL);
}

static void in_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work_in_heap, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *fork_and_work(void *unused)
{
    int status;
    if (fork() == 0) {
        in_thread();
        plain();
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    return unused;
}

static void in_child(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fork_and_work, NULL) == 0);
    pthread_join(thread, NULL);
}

static void work_at_exit(void *unused)
{
    work_in_heap(unused);
}

static void *set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

static void at_thread_exit(void)
{
    pthread_key_t key;
    pthread_t thread;
    pthread_key_create(&key, work_at_exit);
    CHECK(pthread_create(&thread, NULL, set_key, &key) == 0);
    pthread_join(thread, NULL);
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void many_threads(void)
{
    int before = count_mappings();
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
        pthread_join(thread, NULL);
    }
    CHECK(count_mappings() < before + 100);
}

static char own_stack[SIZE];

static void work_in_handler(int number)
{
    volatile char kept[512];
    memset((char *)kept, number, sizeof kept);
    CHECK((uintptr_t)kept - (uintptr_t)own_stack < SIZE);
    for (double end = thread_milliseconds() + 60; thread_milliseconds() < end;) {
        void *volatile block = malloc(1 << 20);
        free(block);
    }
    for (size_t i = 0; i < sizeof kept; i++)
        CHECK(kept[i] == number);
}

static void expect_stack(const void *start, size_t size)
{
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0);
    CHECK(stack.ss_sp == start && stack.ss_size == size);
    CHECK(stack.ss_flags == (size ? 0 : SS_DISABLE));
}

static void own_stacks(void)
{
    expect_stack(NULL, 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = 100}, NULL) < 0);
    for (size_t size = 2048; size <= SIZE; size *= 32) {
        CHECK(sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = size}, NULL) == 0);
        plain();
        expect_stack(own_stack, size);
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = work_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    plain();
    expect_stack(NULL, 0);
}

static void leave(int number)
{
    (void)number;
    puts("unharmed");
    exit(0);
}

static void exit_in_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

/* Looks the function up as a library does that is loaded only now. */
static void in_later_library(void)
{
    __typeof__(pthread_create) *create;
    pthread_t thread;
    *(void **)&create = dlsym(RTLD_DEFAULT, "pthread_create");
    CHECK(create(&thread, NULL, work_in_heap, NULL) == 0);
    pthread_join(thread, NULL);
}

static sem_t may_work;

static void *wait_and_work(void *has_timeout)
{
    struct timespec limit = {.tv_sec = time(NULL) + 50};
    CHECK((has_timeout ? sem_timedwait(&may_work, &limit) : sem_wait(&may_work)) == 0);
    return work_in_heap(NULL);
}

static int has_sleepers(void)
{
    return system("[ $(grep -l ^202 /proc/$PPID/task/*/syscall | wc -l) -ge 2 ]") == 0;
}

/* Without the launcher, with threads that were there before. */
static void start_sampling(void)
{
    pthread_t threads[2];
    sem_init(&may_work, 0, 0);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, wait_and_work, i ? threads : NULL) == 0);
    while (!has_sleepers())
        continue;
    CHECK(sp_init("own", 0) == 0 && sp_start_sampling(1000) == 0);
    plain();
    for (int i = 0; i < 2; i++)
        sem_post(&may_work);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

int main(int count, char **arguments)
{
#define WAY(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(plain),           WAY(in_thread),      WAY(in_child),
                WAY(at_thread_exit),  WAY(many_threads),   WAY(own_stacks),
                WAY(exit_in_handler), WAY(start_sampling), WAY(in_later_library)};
    for (int i = 1; i < count; i++)
        for (size_t k = 0; k < sizeof ways / sizeof *ways; k++)
            if (strcmp(arguments[i], ways[k].name) == 0)
                ways[k].run();
    puts("unharmed");
    return 0;
}
