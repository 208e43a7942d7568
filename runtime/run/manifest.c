#include "runtime/run/manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/run/node_folder.h"

enum { MANIFEST_SIZE = sizeof(struct sp_options) + 1024 };

int sp_manifest_write(const struct sp_run_folder *folder)
{
    char path[PATH_MAX];
    char text[MANIFEST_SIZE];
    if (sp_path(path, "%s/manifest", folder->shared) < 0)
        return -1;
    if (sp_exists(path))
        return 0;
    size_t size =
        1 + (size_t)snprintf(
                text, sizeof text,
                "job=%s%ckind=%d%csequence=%d%cranks=%d%cnode-place=%d%coutput-hash=%" PRIx64
                "%cdefault-size=%d%ccreated=%" PRId64,
                folder->job_key, 0, (int)folder->kind, 0, folder->sequence, 0, folder->rank_count,
                0, folder->node_place, 0, folder->output_hash, 0, folder->has_default_size, 0,
                folder->created_ns);
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        char value[PATH_MAX];
        sp_options_get(&folder->options, option, value);
        if (folder->options.metadata_detail == SP_METADATA_MINIMAL &&
            option->offset == offsetof(struct sp_options, output))
            sp_path(value, "%s", basename(folder->options.output));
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
    else if (strcmp(name, "node-place") == 0)
        folder->node_place = number > 0 && number <= SP_NODE_PLACES ? (int)number : 0;
    else if (strcmp(name, "output-hash") == 0)
        folder->output_hash = strtoull(value, NULL, 16);
    else if (strcmp(name, "default-size") == 0)
        folder->has_default_size = number != 0;
    else if (strcmp(name, "created") == 0)
        folder->created_ns = number;
    else
        sp_options_set(&folder->options, name, value, &ignored);
}

static int count_rank(const char *name, void *context)
{
    struct sp_run_folder *folder = context;
    long rank = strncmp(name, "rank-", 5) == 0 ? strtol(name + 5, NULL, 10) : -1;
    if (rank >= folder->rank_count && rank < SP_MAX_RANKS)
        folder->rank_count = (int)rank + 1;
    return 0;
}

/* The folder's name and content tell all but the options, and the ranks that never came. */
static int reconstruct(struct sp_run_folder *folder, const char *run)
{
    const char *id = basename(run);
    const char *kind = strchr(id, '.');
    struct stat status;
    *folder = (struct sp_run_folder){.lost_manifest = true};
    sp_options_init(&folder->options);
    sp_list_folder(run, count_rank, folder);
    if (!kind || folder->rank_count == 0 || stat(run, &status) < 0) {
        errno = EBADMSG;
        return -1;
    }
    snprintf(folder->job_key, sizeof folder->job_key, "%.*s", (int)(kind - id), id);
    folder->kind = strncmp(kind, ".session.", 9) == 0 ? SP_RUN_SESSION : SP_RUN_LAUNCH;
    folder->sequence = (int)strtol(strrchr(id, '.') + 1, NULL, 10);
    folder->created_ns = status.st_mtim.tv_sec * INT64_C(1000000000);
    return 0;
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
    bool is_whole = folder->rank_count > 0 && folder->job_key[0] && !strchr(folder->job_key, '/') &&
                    folder->options.output[0] && text[size - 1] == '\0';
    return is_whole ? 0 : reconstruct(folder, run);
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
