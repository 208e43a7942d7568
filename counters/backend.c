#include "counters/backend.h"

#include <stdarg.h>
#include <stdio.h>

void sp_setup_note(struct sp_setup *setup, const char *format, ...)
{
    if (setup->note_count == SP_MAX_NOTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(setup->notes[setup->note_count++], SP_NOTE_SIZE, format, arguments);
    va_end(arguments);
}

bool sp_cpus_have(const struct sp_cpus *cpus, int cpu)
{
    return CPU_ISSET_S(cpu, sizeof cpus->set, cpus->set);
}

void sp_cpus_add(struct sp_cpus *cpus, int cpu)
{
    CPU_SET_S(cpu, sizeof cpus->set, cpus->set);
}

int sp_bind_to_cpu(pid_t thread, int cpu)
{
    struct sp_cpus only = {0};
    sp_cpus_add(&only, cpu);
    return sched_setaffinity(thread, sizeof only.set, only.set);
}
