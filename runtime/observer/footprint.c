#include "runtime/observer/footprint.h"

#include <linux/kcmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/base/times.h"
#include "runtime/journal/headers.h"
#include "runtime/run/launch.h"

enum { MAX_PROCESSES = 8192, SLIGHT_BYTES = 8 << 20 };

struct tree {
    struct process {
        pid_t pid, parent;
        int64_t resident; /* bytes */
    } processes[MAX_PROCESSES];
    size_t count;
    pid_t searched;
};

/* The go-between of run/child.c has no exit signal, and what it starts is ours. */
static void add_process(pid_t pid, void *context)
{
    struct tree *tree = context;
    for (size_t i = 0; i < tree->count; i++)
        if (tree->processes[i].pid == pid)
            return;
    char text[SP_STAT_SIZE];
    sp_process_read(pid, "stat", text, sizeof text);
    int64_t pages = strtoll(sp_stat_field(text, SP_STAT_RESIDENT_PAGES), NULL, 10);
    if (pages > 0 && tree->count < MAX_PROCESSES &&
        strtol(sp_stat_field(text, SP_STAT_EXIT_SIGNAL), NULL, 10) == SIGCHLD)
        tree->processes[tree->count++] =
            (struct process){pid, tree->searched, pages * getpagesize()};
}

/* Adds the process and its descendants, unless it is there already. */
static void add_family(struct tree *tree, pid_t root)
{
    size_t first = tree->count;
    tree->searched = 0;
    add_process(root, tree);
    for (size_t i = first; i < tree->count; i++) {
        tree->searched = tree->processes[i].pid;
        sp_process_visit_children(tree->searched, add_process, tree);
    }
}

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
    if (sp_process_of(pid).born < launched->born)
        return (struct orphan){pid, .is_known = true};
    ssize_t size = sp_process_read(pid, "environ", variables, sizeof variables);
    return (struct orphan){pid, size != 0,
                           size > 0 && sp_launch_is_of(launched, variables, (size_t)size)};
}

/* Adds the processes of the rank whose parents have ended. The observer is an orphan
 * itself, so its parent has adopted them. */
static void add_orphans(const struct sp_process *launched, struct tree *tree)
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
            add_family(tree, (pid_t)pid);
    }
    known.count = count;
}

/* An orphan is also known by its journal, whatever its variables. */
static int add_recording_process(const struct sp_journal_header *header, const char *path,
                                 void *tree)
{
    (void)path;
    if (!(header->flags & SP_JOURNAL_OPENER) && header->state < SP_JOURNAL_FINISHED &&
        sp_process_liveness(&header->process) == SP_ALIVE)
        add_family(tree, (pid_t)header->process.pid);
    return 0;
}

/* A process's share of each of its pages, in bytes; 0 if it has ended. */
static int64_t proportional_size(pid_t pid)
{
    char text[2048];
    sp_process_read(pid, "smaps_rollup", text, sizeof text);
    const char *line = strstr(text, "\nPss:");
    return line ? 1024 * strtoll(line + strlen("\nPss:"), NULL, 10) : 0;
}

/* The child of a vfork() shows its parent's memory as its own. */
static bool borrows_memory(const struct tree *tree, const struct process *child)
{
    const struct process *parent = tree->processes;
    while (parent < child && parent->pid != child->parent)
        parent++;
    long order = parent < child ? syscall(SYS_kcmp, parent->pid, child->pid, KCMP_VM, 0, 0) : 1;
    return order < 0 ? parent->resident == child->resident : order == 0;
}

/* When a process ends or execs, its share of a page goes to the others, and may be counted twice.
 * So one that has since lost much counts for nothing. */
static int64_t measure(const struct tree *tree)
{
    static int64_t sizes[MAX_PROCESSES];
    static struct tree later;
    int64_t total = 0;
    for (size_t i = 0; i < tree->count; i++)
        sizes[i] = borrows_memory(tree, &tree->processes[i])
                       ? 0
                       : proportional_size(tree->processes[i].pid);
    for (size_t i = 0; i < tree->count; i++) {
        later.count = 0;
        add_process(tree->processes[i].pid, &later);
        if (later.count == 1 && later.processes[0].resident >= sizes[i] - sizes[i] / 16)
            total += sizes[i];
    }
    return total;
}

/* Measuring walks page tables, which a process's mmap() may have to wait for. It gets 0.1 s, and 1
 * % of the time. Forked workers that write to their pages grow without a change in resident size.
 */
static bool is_due(const struct sp_footprint *footprint, int64_t resident, int64_t now_ns)
{
    if (footprint->spent_ns > 100000000 + (now_ns - footprint->first_ns) / 100)
        return false;
    return now_ns >= footprint->next_routine_ns ||
           llabs(resident - footprint->measured_resident) > resident / 100;
}

bool sp_footprint_update(struct sp_footprint *footprint, const struct sp_process *root,
                         const char *journals)
{
    static struct tree tree;
    int64_t now_ns = sp_clock_ns(CLOCK_MONOTONIC);
    int64_t cpu_ns = sp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    footprint->first_ns = footprint->first_ns ? footprint->first_ns : now_ns;
    tree.count = 0;
    add_family(&tree, (pid_t)root->pid);
    add_orphans(root, &tree);
    sp_headers_visit(journals, add_recording_process, &tree);
    footprint->search_ns = sp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    int64_t resident = 0;
    int64_t largest = 0;
    for (size_t i = 0; i < tree.count; i++) {
        resident += tree.processes[i].resident;
        largest = tree.processes[i].resident > largest ? tree.processes[i].resident : largest;
    }
    if (resident - largest < SLIGHT_BYTES || resident <= footprint->peak_bytes ||
        !is_due(footprint, resident, now_ns))
        return false;
    int64_t bytes = measure(&tree);
    int64_t cost_ns = sp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    footprint->spent_ns += cost_ns;
    footprint->next_routine_ns = now_ns + 200 * cost_ns;
    footprint->measured_resident = resident;
    if (bytes <= footprint->peak_bytes)
        return false;
    footprint->peak_bytes = bytes;
    return true;
}
