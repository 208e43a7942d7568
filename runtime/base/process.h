/* Processes and their CPUs. Thread-safe, and no function uses the heap. */
#ifndef SP_BASE_PROCESS_H
#define SP_BASE_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Names one process for all time, although pids are used again. Survives exec. */
struct sp_process {
    uint64_t system; /* tells boots and pid namespaces apart */
    uint64_t born;   /* kernel ticks after boot */
    int64_t pid;
};

enum sp_liveness { SP_DEAD, SP_ALIVE, SP_ELSEWHERE };

struct sp_process sp_process_self(void);

/* The process that has this pid now. Its `born` is 0 if there is none. */
struct sp_process sp_process_of(int64_t pid);

bool sp_process_equal(const struct sp_process *a, const struct sp_process *b);
enum sp_liveness sp_process_liveness(const struct sp_process *process);

/* Reads the file /proc/<pid>/<name> as sp_read_text() does. */
ssize_t sp_process_read(int64_t pid, const char *name, char *text, size_t size);

/* Calls `visit` for each child of a process. Returns false if the kernel does not show them. This
 * function alone uses the heap. */
bool sp_process_visit_children(pid_t parent, void (*visit)(pid_t child, void *context),
                               void *context);

/* Numbered as in proc(5). */
enum sp_stat_field {
    SP_STAT_STATE = 3,
    SP_STAT_PARENT = 4,
    SP_STAT_FLAGS = 9,
    SP_STAT_THREADS = 20,
    SP_STAT_START = 22,
    SP_STAT_RESIDENT_PAGES = 24,
    SP_STAT_EXIT_SIGNAL = 38,
    SP_STAT_EXIT_CODE = 52,
};

enum { SP_STAT_SIZE = 1024 };

/* Where a field starts in the text of a /proc/<pid>/stat file, or "" if it has none. */
const char *sp_stat_field(const char *text, enum sp_stat_field number);

enum { SP_MAX_CPUS = 8192, SP_CPU_LIST_SIZE = 4096 };

/* The CPUs that the main thread may run on, such as "0-3,8". */
void sp_process_cpus(char list[SP_CPU_LIST_SIZE]);

/* This process's CPU time and peak memory. Both include the children that were waited for, so that
 * a wrapper script covers its program. */
int64_t sp_process_cpu_ns(void);
int64_t sp_process_peak_rss_bytes(void);

/* How long the main thread has run, and how long it was ready to run but had no CPU. */
struct sp_schedule {
    int64_t cpu_ns, wait_ns;
};

/* This process's schedule so far; all zeros if the kernel does not tell. */
struct sp_schedule sp_process_schedule(void);

/* Raises the soft limits on memory, stack, descriptors and processes, which the application may
 * have used up. Only for a process that no longer runs the application. */
void sp_process_raise_limits(void);

void sp_sleep_ms(int milliseconds);

/* Whether this program only starts another, which should have the hardware in its place. */
bool sp_process_is_wrapper(void);

#endif
