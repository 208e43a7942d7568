#include "counters/likwid/witness.h"

#include <likwid.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "counters/likwid/machine.h"

int sp_witness_fork(struct sp_witness *witness, const char *events, int count)
{
    int cue[2];
    witness->is_free =
        mmap(NULL, SP_MAX_COUNTERS, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (witness->is_free == MAP_FAILED || pipe(cue) < 0 || (witness->pid = fork()) < 0)
        return -1;
    if (witness->pid == 0) {
        char go;
        close(cue[1]);
        unsetenv("LIKWID_FORCE");
        int set = read(cue[0], &go, 1) == 1 ? perfmon_addEventSet(events) : -1;
        for (int i = 0; i < count; i++)
            witness->is_free[i] = sp_likwid_has_accepted(set, i);
        _exit(0);
    }
    close(cue[0]);
    witness->cue = cue[1];
    return 0;
}

void sp_witness_hear(struct sp_witness *witness, bool is_programmed)
{
    if (is_programmed && write(witness->cue, "", 1) < 0)
        return;
    close(witness->cue);
    waitpid(witness->pid, NULL, 0);
}
