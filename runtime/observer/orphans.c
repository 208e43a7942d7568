#include "runtime/observer/orphans.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/run/launch.h"

enum { MOST_ORPHANS = 4096 };

/* In the kernel's order, which is that of their adoption. */
struct orphans {
    struct orphan {
        pid_t pid;
        bool is_known, is_ours;
    } each[MOST_ORPHANS];
    size_t count;
};

/* A process has no variables for a moment while it execs. */
static struct orphan examine(pid_t pid, const struct sp_process *launched)
{
    static char variables[1 << 20];
    char path[64];
    if (sp_process_of(pid).born < launched->born)
        return (struct orphan){pid, .is_known = true};
    snprintf(path, sizeof path, "/proc/%d/environ", (int)pid);
    ssize_t size = sp_read_text(path, variables, sizeof variables);
    return (struct orphan){pid, size != 0,
                           size > 0 && sp_launch_is_of(launched, variables, (size_t)size)};
}

/* The observer is an orphan itself, so its parent has adopted them. */
void sp_orphans_visit(const struct sp_process *launched, void (*visit)(pid_t pid, void *context),
                      void *context)
{
    static struct orphans known;
    static char text[8 * MOST_ORPHANS];
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", (int)getppid(), (int)getppid());
    sp_read_text(path, text, sizeof text);
    size_t count = 0;
    size_t earlier = 0;
    long pid;
    for (char *next = text; count < MOST_ORPHANS && (pid = strtol(next, &next, 10)) > 0; count++) {
        while (earlier < known.count && known.each[earlier].pid != pid)
            earlier++;
        bool is_known = earlier < known.count && known.each[earlier].is_known;
        known.each[count] = is_known ? known.each[earlier] : examine((pid_t)pid, launched);
        earlier++;
        if (known.each[count].is_ours)
            visit((pid_t)pid, context);
    }
    known.count = count;
}
