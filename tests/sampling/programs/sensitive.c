/* Does what a sampler tends to break, and fails if anything is not as it would be without one. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "work.h"

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static volatile sig_atomic_t received[NSIG];

static void count(int number)
{
    received[number]++;
}

static void waits_are_whole(void)
{
    for (double end = thread_milliseconds() + 100; thread_milliseconds() < end;) {
        errno = EDOM;
        for (volatile int step = 0; step < 20000; step++)
            continue;
        CHECK(errno == EDOM);
        CHECK(nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL) == 0);
        CHECK(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, &(sigset_t){0}) == 0);
    }
}

static void handlers_get_only_their_own(void)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++) {
        if (number != SIGBUS && sigaction(number, NULL, &action) == 0)
            CHECK(!(action.sa_flags & SA_SIGINFO));
        signal(number, count);
    }
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    WORK(100); /* with handlers */
    /* That timer counts ticks, which a thread on a busy machine can miss. */
    while (!received[SIGPROF])
        continue;
    for (int number = 1; number < NSIG; number++) {
        CHECK(received[number] == (number == SIGPROF));
        signal(number, SIG_DFL);
    }
    WORK(100); /* with defaults */
}

static void masks_hold_nothing_back(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    WORK(100); /* blocked */
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0 && errno == EAGAIN);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static volatile sig_atomic_t restarts;

static void count_restart(int number, siginfo_t *info, void *interrupted)
{
    const greg_t *registers = ((ucontext_t *)interrupted)->uc_mcontext.gregs;
    (void)number, (void)info;
    restarts += registers[REG_RCX] == registers[REG_RIP] + 2 && registers[REG_RAX] == SYS_read;
}

static void alarms_end_waits(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = count_restart, .sa_flags = SA_SIGINFO},
              NULL);
    for (double end = thread_milliseconds() + 250; thread_milliseconds() < end;) {
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 60}}, NULL);
        CHECK(read(ends[0], &(char){0}, 1) < 0 && errno == EINTR);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(restarts == 0);
    close(ends[0]);
    close(ends[1]);
}

static void the_alternate_stack_is_left_alone(void)
{
    static char least[2048];
    CHECK(sigaltstack(&(stack_t){.ss_sp = least, .ss_size = sizeof least}, NULL) == 0);
    WORK(30);
    for (size_t i = 0; i < sizeof least; i++)
        CHECK(least[i] == 0);
}

static uintptr_t main_frame;
static volatile sig_atomic_t was_on_other_stack;

static void check_stack(int number)
{
    was_on_other_stack |= main_frame - (uintptr_t)&number > 1 << 20;
}

static void handlers_run_on_the_threads_stack(void)
{
    main_frame = (uintptr_t)__builtin_frame_address(0);
    signal(SIGALRM, check_stack);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (double end = thread_milliseconds() + 50; thread_milliseconds() < end;) {
        void *volatile block = malloc(1 << 20);
        free(block);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(!was_on_other_stack);
}

static void *work_until_cancelled(void *unused)
{
    for (;;) {
        WORK(5); /* small stack */
        pthread_testcancel();
    }
    return unused;
}

/* setuid() waits for every thread to answer the signal that the sampler shares. */
static void threads_answer_setuid(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *result;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, work_until_cancelled, NULL) == 0);
    for (int round = 0; round < 10; round++) {
        WORK(10);
        CHECK(setuid(getuid()) == 0);
    }
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
}

int main(void)
{
    int first_free = open("/dev/null", O_RDONLY);
    close(first_free);
    waits_are_whole();
    handlers_get_only_their_own();
    masks_hold_nothing_back();
    alarms_end_waits();
    the_alternate_stack_is_left_alone();
    handlers_run_on_the_threads_stack();
    threads_answer_setuid();
    CHECK(open("/dev/null", O_RDONLY) == first_free);
    execlp("echo", "echo", "unharmed", NULL);
    return 1;
}
