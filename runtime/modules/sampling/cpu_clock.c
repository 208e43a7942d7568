#include "runtime/modules/sampling/cpu_clock.h"

#include <string.h>
#include <sys/utsname.h>

#include "runtime/base/files.h"

/* The kernel's encoding of a thread's clocks. */
enum { USER_TIME = 1, CPU_TIME = 2, OF_THREAD = 4, TID_SHIFT = 3 };

static unsigned kind;

/* Such CPUs count user time at each system call, so a tick inside the call can find it run out. */
static bool has_tickless_cpus(void)
{
    char list[64] = "";
    sp_read_text("/sys/devices/system/cpu/nohz_full", list, sizeof list);
    return strpbrk(list, "0123456789") != NULL;
}

int sp_cpu_clock_choose(struct sp_error *error)
{
    struct utsname system;
    if (kind)
        return 0;
    bool is_old = uname(&system) < 0 || strverscmp(system.release, "5.10") < 0;
    if (is_old && has_tickless_cpus())
        return sp_fail(error, "before Linux 5.10, timers on nohz_full CPUs interrupt system calls");
    kind = is_old ? USER_TIME : CPU_TIME;
    return 0;
}

bool sp_cpu_clock_counts_system_time(void)
{
    return kind == CPU_TIME;
}

clockid_t sp_cpu_clock_of(pid_t tid)
{
    return (clockid_t)(~(unsigned)tid << TID_SHIFT | OF_THREAD | kind);
}
