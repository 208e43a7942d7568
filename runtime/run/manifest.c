#include "runtime/run/manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"

enum { MANIFEST_SIZE = sizeof(struct sp_options) + 1024 };

int sp_manifest_write(const struct sp_run_folder *folder)
{
    char path[PATH_MAX];
    char text[MANIFEST_SIZE];
    if (sp_path(path, "%s/manifest", folder->shared) < 0)
        return -1;
    if (sp_exists(path))
        return 0;
    size_t size = 1 + (size_t)snprintf(text, sizeof text,
                                       "job=%s%ckind=%d%csequence=%d%cranks=%d%ccreated=%" PRId64,
                                       folder->job_key, 0, (int)folder->kind, 0, folder->sequence,
                                       0, folder->rank_count, 0, folder->created_ns);
    for (const struct sp_option *option = sp_option_table; option->name; option++) {
        char value[PATH_MAX];
        sp_options_get(&folder->options, option, value);
        size += 1 + (size_t)snprintf(text + size, sizeof text - size, "%s=%s", option->name, value);
    }
    return sp_publish(path, text, size) == 0 || errno == EEXIST ? 0 : -1;
}

static void read_entry(struct sp_run_folder *folder, const char *name, const char *value)
{
    long long number = strtoll(value, NULL, 10);
    struct sp_error ignored;
    if (strcmp(name, "job") == 0 && !strchr(value, '/'))
        snprintf(folder->job_key, sizeof folder->job_key, "%s", value);
    else if (strcmp(name, "kind") == 0)
        folder->kind = number == SP_RUN_SESSION ? SP_RUN_SESSION : SP_RUN_LAUNCH;
    else if (strcmp(name, "sequence") == 0)
        folder->sequence = (int)number;
    else if (strcmp(name, "ranks") == 0)
        folder->rank_count = number <= SP_MAX_RANKS ? (int)number : 0;
    else if (strcmp(name, "created") == 0)
        folder->created_ns = number;
    else
        sp_options_set(&folder->options, name, value, &ignored);
}

int sp_manifest_read(struct sp_run_folder *folder, const char *run)
{
    char path[PATH_MAX];
    char text[MANIFEST_SIZE];
    sp_path(path, "%s/manifest", run);
    ssize_t size = sp_read_text(path, text, sizeof text);
    if (size < 0)
        return -1;
    memset(folder, 0, sizeof *folder);
    sp_options_init(&folder->options);
    for (char *entry = text, *next; entry < text + size; entry = next) {
        next = entry + strlen(entry) + 1;
        char *equals = strchr(entry, '=');
        if (equals) {
            *equals = '\0';
            read_entry(folder, entry, equals + 1);
        }
    }
    if (folder->rank_count > 0 && folder->job_key[0])
        return 0;
    errno = EBADMSG;
    return -1;
}

bool sp_manifest_exists(const struct sp_run_folder *folder)
{
    char path[PATH_MAX];
    return sp_path(path, "%s/manifest", folder->shared) == 0 && sp_exists(path);
}

void sp_manifest_remove(const struct sp_run_folder *folder)
{
    char path[PATH_MAX];
    sp_path(path, "%s/manifest", folder->shared);
    unlink(path);
}
