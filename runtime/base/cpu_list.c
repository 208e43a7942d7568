#include "runtime/base/cpu_list.h"

#include <ctype.h>
#include <stdlib.h>

#include "runtime/base/process.h"

bool sp_cpu_list_take(const char **list, struct sp_cpu_range *range)
{
    if (!isdigit((unsigned char)**list))
        return false;
    char *end;
    long first = strtol(*list, &end, 10);
    long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
    if (last < first || last >= SP_MAX_CPUS)
        return false;
    *range = (struct sp_cpu_range){(int)first, (int)last};
    *list = end + (*end == ',');
    return true;
}

long sp_cpu_list_count(const char *list)
{
    long count = 0;
    for (struct sp_cpu_range range; sp_cpu_list_take(&list, &range);)
        count += range.last - range.first + 1;
    return count;
}

bool sp_cpu_lists_overlap(const char *list, const char *other_list)
{
    for (struct sp_cpu_range range; sp_cpu_list_take(&list, &range);) {
        const char *rest = other_list;
        for (struct sp_cpu_range other; sp_cpu_list_take(&rest, &other);)
            if (range.first <= other.last && other.first <= range.last)
                return true;
    }
    return false;
}
