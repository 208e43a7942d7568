#include "counters/likwid/counter_probe.h"

#include <likwid.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "counters/likwid/machine.h"

int sp_counter_probe_fork(struct sp_counter_probe *probe, const char *events, int count)
{
    int cue[2];
    probe->is_free =
        mmap(NULL, SP_MAX_COUNTERS, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (probe->is_free == MAP_FAILED || pipe(cue) < 0 || (probe->pid = fork()) < 0)
        return -1;
    if (probe->pid == 0) {
        char go;
        close(cue[1]);
        unsetenv("LIKWID_FORCE");
        int set = read(cue[0], &go, 1) == 1 ? perfmon_addEventSet(events) : -1;
        for (int i = 0; i < count; i++)
            probe->is_free[i] = sp_likwid_has_accepted(set, i);
        _exit(0);
    }
    close(cue[0]);
    probe->cue = cue[1];
    return 0;
}

void sp_counter_probe_finish(struct sp_counter_probe *probe, bool is_programmed)
{
    if (is_programmed && write(probe->cue, "", 1) < 0)
        return;
    close(probe->cue);
    waitpid(probe->pid, NULL, 0);
}
