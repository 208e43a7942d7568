/* Lists as the kernel prints them, such as "0-3,8". Thread-safe, and no function uses the heap. */
#ifndef SP_BASE_CPU_LIST_H
#define SP_BASE_CPU_LIST_H

#include <stdbool.h>

struct sp_cpu_range {
    int first, last; /* 0 <= first <= last < SP_MAX_CPUS */
};

/* Moves past the list's next range. Returns false at its end, or at what is no such range. */
bool sp_cpu_list_take(const char **list, struct sp_cpu_range *range);

long sp_cpu_list_count(const char *list);
bool sp_cpu_lists_overlap(const char *list, const char *other_list);

#endif
