#include "slurm/launch/rescue.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/error.h"

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
enum { CRASH_COUNT = sizeof crashes / sizeof *crashes };

static struct {
    const char *file;
    char **argv, **variables;
    pid_t pid;
    bool speaks;
    struct sigaction actions[CRASH_COUNT];
} plain;

void sp_rescue_environment(void)
{
    if (plain.variables)
        environ = plain.variables;
}

void sp_rescue_disarm(void)
{
    for (int i = 0; i < CRASH_COUNT; i++)
        sigaction(crashes[i], &plain.actions[i], NULL);
}

static void run_plainly(int number)
{
    static const char text[] = "scope-profiler: scope-launch has crashed; is its installation "
                               "damaged? The job runs without a profile\n";
    sp_rescue_disarm();
    /* A child of the launcher's leaves no core file in the job's folder. */
    if (getpid() != plain.pid)
        _exit(128 + number);
    if (plain.speaks)
        sp_print(text, sizeof text - 1);
    sp_rescue_environment();
    execvp(plain.file, plain.argv);
    raise(number);
}

void sp_rescue_arm(const struct sp_command *command, char **argv, const struct sp_job *job)
{
    static char stack[1 << 17];
    size_t count = 0;
    while (environ[count])
        count++;
    /* setenv() changes the list in place, but none of its strings. */
    plain.variables = calloc(count + 1, sizeof *environ);
    if (plain.variables)
        memcpy(plain.variables, environ, count * sizeof *environ);
    plain.file = command->file;
    plain.argv = argv;
    plain.pid = getpid();
    plain.speaks = job->rank == 0;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    /* A signal that is blocked in the handler would stay so in the command. */
    struct sigaction action = {.sa_handler = run_plainly, .sa_flags = SA_ONSTACK | SA_NODEFER};
    for (int i = 0; i < CRASH_COUNT; i++)
        sigaction(crashes[i], &action, &plain.actions[i]);
}
