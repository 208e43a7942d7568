#include "runtime/modules/sampling/sleepers.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/modules/sampling/interruption.h"
#include "runtime/modules/sampling/signal.h"

/* The fields of /proc/self/task/<tid>/syscall. */
enum { NUMBER, OPERATION = 2, TIMEOUT = 4, RETURN_ADDRESS = 8, FIELDS };

/* All zeros for a thread that runs. snprintf() is not signal-safe. */
static void read_call(pid_t tid, uintptr_t fields[FIELDS])
{
    char text[256] = "";
    char digits[16] = "";
    char *first = digits + sizeof digits - 1;
    for (; tid > 0; tid /= 10)
        *--first = (char)('0' + tid % 10);
    stpcpy(stpcpy(stpcpy(text, "/proc/self/task/"), first), "/syscall");
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    if (fd >= 0)
        close(fd);
    text[size > 0 ? size : 0] = '\0';
    char *at = text;
    for (int i = 0; i < FIELDS; i++)
        fields[i] = strtoul(at, &at, 0);
}

bool sp_sleeper_signal(pid_t tid)
{
    uintptr_t call[FIELDS];
    read_call(tid, call);
    int operation = (int)call[OPERATION] & FUTEX_CMD_MASK;
    /* The timeout of the first is an instant, which a restart does not move. */
    bool can_resume = operation == FUTEX_WAIT_BITSET || (operation == FUTEX_WAIT && !call[TIMEOUT]);
    siginfo_t info = {.si_signo = SP_SAMPLE_SIGNAL, .si_code = SI_QUEUE};
    memcpy(&info.si_value, &call[RETURN_ADDRESS], sizeof *call);
    return call[NUMBER] == SYS_futex && can_resume &&
           syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, SP_SAMPLE_SIGNAL, &info) == 0;
}

void sp_sleeper_resume(const siginfo_t *info, ucontext_t *interrupted)
{
    sp_interruption_restart_futex(interrupted, (uintptr_t)info->si_value.sival_ptr);
}
