#include "runtime/modules/sampling/interruption.h"

#if defined(__x86_64__)
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>

enum { SYSCALL_LENGTH = 2 };

static bool is_futex_wait(const greg_t *registers)
{
    int operation = (int)registers[REG_RSI] & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
}

/* Others, such as fork(), are restarted after any handler. */
static bool obeys_restart_flag(const greg_t *registers)
{
    static const short calls[] = {
        SYS_read,   SYS_readv,   SYS_write,    SYS_writev,   SYS_splice,       SYS_sendfile,
        SYS_accept, SYS_accept4, SYS_connect,  SYS_recvfrom, SYS_recvmsg,      SYS_recvmmsg,
        SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_wait4,    SYS_waitid,       SYS_open,
        SYS_openat, SYS_flock,   SYS_fcntl,    SYS_ioctl,    SYS_mq_timedsend, SYS_mq_timedreceive};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (registers[REG_RAX] == calls[i])
            return true;
    return registers[REG_RAX] == SYS_futex && is_futex_wait(registers);
}

static bool next_handler_interrupts(const sigset_t *blocked)
{
    sigset_t pending;
    struct sigaction action;
    if (sigpending(&pending) < 0)
        return false;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&pending, number) == 1 && sigismember(blocked, number) == 0 &&
            sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN)
            return !(action.sa_flags & SA_RESTART);
    return false;
}

/* To restart a call the kernel steps back over its instruction, whose end is still in rcx. */
void sp_interruption_keep(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (registers[REG_RCX] == registers[REG_RIP] + SYSCALL_LENGTH &&
        obeys_restart_flag(registers) && next_handler_interrupts(&interrupted->uc_sigmask)) {
        registers[REG_RIP] = registers[REG_RCX];
        registers[REG_RAX] = -EINTR;
    }
}

void sp_interruption_restart_futex(ucontext_t *interrupted, uintptr_t return_address)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if ((uintptr_t)registers[REG_RIP] == return_address && registers[REG_RAX] == -EINTR &&
        is_futex_wait(registers)) {
        registers[REG_RIP] -= SYSCALL_LENGTH;
        registers[REG_RAX] = SYS_futex;
    }
}
#else
/* Nothing is sampled here. */
void sp_interruption_keep(ucontext_t *interrupted)
{
    (void)interrupted;
}

void sp_interruption_restart_futex(ucontext_t *interrupted, uintptr_t return_address)
{
    (void)interrupted, (void)return_address;
}
#endif
