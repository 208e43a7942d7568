#include "runtime/base/cgroup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/files.h"

/* The number after `key`, or `otherwise` if the file has none there, as where it says "max". */
static uint64_t read_number(const char *folder, const char *file, const char *key,
                            uint64_t otherwise)
{
    char path[PATH_MAX];
    char text[4096] = "";
    sp_path(path, "%s/%s", folder, file);
    sp_read_text(path, text, sizeof text);
    const char *at = strstr(text, key);
    char *end;
    uint64_t number = at ? strtoull(at + strlen(key), &end, 10) : 0;
    return at && end > at + strlen(key) ? number : otherwise;
}

static uint64_t least_of_levels(const char *controller,
                                uint64_t (*measure)(const char *folder, bool is_version_1))
{
    char text[PATH_MAX] = "";
    char folder[PATH_MAX];
    sp_read_text("/proc/self/cgroup", text, sizeof text);
    sp_path(folder, ":%s:/", controller);
    const char *version_1 = strstr(text, folder);
    const char *entry = version_1 ? version_1 : strstr(text, "::/");
    uint64_t least = UINT64_MAX;
    if (!entry)
        return least;
    entry = strchr(entry, '/');
    sp_path(folder, "/sys/fs/cgroup/%s%.*s", version_1 ? controller : ".",
            (int)strcspn(entry, "\n"), entry);
    for (; strlen(folder) > strlen("/sys/fs/cgroup"); *strrchr(folder, '/') = '\0') {
        uint64_t value = measure(folder, version_1);
        least = value < least ? value : least;
    }
    return least;
}

static uint64_t process_limit(const char *folder, bool is_version_1)
{
    (void)is_version_1;
    return read_number(folder, "pids.max", "", UINT64_MAX);
}

uint64_t sp_cgroup_process_limit(void)
{
    return least_of_levels("pids", process_limit);
}

static uint64_t free_memory(const char *folder, bool is_version_1)
{
    static const struct {
        const char *limit, *usage, *active_cache, *inactive_cache;
    } names[] = {
        {"memory.max", "memory.current", "\nactive_file", "\ninactive_file"},
        {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file",
         "total_inactive_file"},
    };
    uint64_t limit = read_number(folder, names[is_version_1].limit, "", UINT64_MAX);
    /* Version 1 spells "no limit" as a number near 2^63. */
    if (limit > INT64_MAX / 2)
        return UINT64_MAX;
    uint64_t usage = read_number(folder, names[is_version_1].usage, "", 0);
    limit += read_number(folder, "memory.stat", names[is_version_1].active_cache, 0) +
             read_number(folder, "memory.stat", names[is_version_1].inactive_cache, 0);
    return limit > usage ? limit - usage : 0;
}

uint64_t sp_cgroup_free_memory(void)
{
    return least_of_levels("memory", free_memory);
}
