#include "runtime/run/launch.h"
#include "runtime/run/node_folder.h"
#include "runtime/run/observations.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "SCOPE_PROFILER_LAUNCH"

enum field {
    SYSTEM,
    BORN,
    PID,
    RANK,
    SIZE,
    LOCAL_RANK,
    LOCAL_SIZE,
    HAS_LAUNCHER,
    EXCLUSIVE,
    BACKEND,
    SEQUENCE,
    CREATED,
    NODE_PLACE,
    OUTPUT_HASH,
    BUDGET,
    FIELD_COUNT
};

int sp_launch_export(const struct sp_launch *launch, const struct sp_run_folder *folder,
                     const struct sp_options *options, struct sp_error *error)
{
    struct sp_process self = sp_process_self();
    const uint64_t fields[FIELD_COUNT] = {
        [SYSTEM] = self.system,
        [BORN] = self.born,
        [PID] = (uint64_t)self.pid,
        [RANK] = (uint64_t)launch->job.rank,
        [SIZE] = (uint64_t)launch->job.size,
        [LOCAL_RANK] = (uint64_t)launch->job.local_rank,
        [LOCAL_SIZE] = (uint64_t)launch->job.local_size,
        [HAS_LAUNCHER] = launch->job.has_launcher,
        [EXCLUSIVE] = launch->exclusive_cpus,
        [BACKEND] = launch->backend,
        [SEQUENCE] = (uint64_t)folder->sequence,
        [CREATED] = (uint64_t)folder->created_ns,
        [NODE_PLACE] = (uint64_t)folder->node_place,
        [OUTPUT_HASH] = folder->output_hash,
        [BUDGET] = folder->has_default_size ? folder->options.max_size : SP_SIZE_AUTO,
    };
    char text[FIELD_COUNT * 21 + sizeof folder->job_key];
    size_t length = 0;
    for (int i = 0; i < FIELD_COUNT; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%" PRIu64 ":", fields[i]);
    snprintf(text + length, sizeof text - length, "%s", folder->job_key);

    /* A session of the program's own inherits the options, but has its own output. */
    struct sp_options inherited = *options;
    inherited.output[0] = '\0';
    memcpy(inherited.journal_dir, folder->options.journal_dir, sizeof inherited.journal_dir);
    memcpy(inherited.archive, folder->options.archive, sizeof inherited.archive);
    if (sp_options_export(&inherited) < 0 || setenv(PREFIX, text, 1) < 0 ||
        setenv(PREFIX "_OUTPUT", folder->options.output, 1) < 0 ||
        setenv(PREFIX "_JOURNAL_DIR", folder->options.journal_dir, 1) < 0 ||
        setenv(PREFIX "_PINNING", launch->pinning, 1) < 0 ||
        setenv(PREFIX "_NOTE", launch->note, 1) < 0)
        return sp_fail(error, "cannot set the environment: %m");
    sp_observer_start(folder, launch->job.rank, STDERR_FILENO);
    return 0;
}

static void import_text(char *text, size_t size, const char *variable)
{
    const char *value = getenv(variable);
    snprintf(text, size, "%s", value ? value : "");
}

bool sp_launch_import(struct sp_launch *launch, struct sp_run_folder *folder)
{
    char *text = secure_getenv(PREFIX);
    if (!text)
        return false;
    uint64_t fields[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++) {
        fields[i] = strtoull(text, &text, 10);
        if (*text++ != ':')
            return false;
    }
    launch->process = (struct sp_process){fields[SYSTEM], fields[BORN], (int64_t)fields[PID]};
    launch->job = (struct sp_job){(int)fields[RANK], (int)fields[SIZE], (int)fields[LOCAL_RANK],
                                  (int)fields[LOCAL_SIZE], .has_launcher = fields[HAS_LAUNCHER]};
    snprintf(launch->job.key, sizeof launch->job.key, "%s", text);
    launch->exclusive_cpus = fields[EXCLUSIVE];
    launch->backend = (enum sp_backend)fields[BACKEND];
    import_text(launch->pinning, sizeof launch->pinning, PREFIX "_PINNING");
    import_text(launch->note, sizeof launch->note, PREFIX "_NOTE");

    struct sp_options *options = &folder->options;
    struct sp_error ignored; /* a wrapper script has changed a variable that the launcher checked */
    sp_options_init(options);
    sp_options_read_environment(options, &ignored);
    import_text(options->output, sizeof options->output, PREFIX "_OUTPUT");
    import_text(options->journal_dir, sizeof options->journal_dir, PREFIX "_JOURNAL_DIR");
    memcpy(folder->job_key, launch->job.key, sizeof folder->job_key);
    folder->kind = SP_RUN_LAUNCH;
    folder->sequence = (int)fields[SEQUENCE];
    folder->rank_count = launch->job.size;
    folder->created_ns = (int64_t)fields[CREATED];
    folder->node_place = fields[NODE_PLACE] <= SP_NODE_PLACES ? (int)fields[NODE_PLACE] : 0;
    folder->output_hash = fields[OUTPUT_HASH];
    folder->has_default_size = fields[BUDGET] != SP_SIZE_AUTO && options->max_size == SP_SIZE_AUTO;
    if (folder->has_default_size)
        options->max_size = fields[BUDGET];
    return options->output[0] == '/' && sp_run_folder_locate(folder) == 0;
}

static bool has_variable(char *const *variables, const char *start, const char *part)
{
    for (; variables && *variables; variables++)
        if (strncmp(*variables, start, strlen(start)) == 0 && strstr(*variables, part))
            return true;
    return false;
}

bool sp_launch_is_in(char *const *variables)
{
    return has_variable(variables, PREFIX "=", "") &&
           has_variable(variables, "LD_PRELOAD=", "/preload.so");
}

bool sp_launch_is_of(const struct sp_process *launched, const char *variables, size_t size)
{
    char start[sizeof PREFIX + 64];
    char *found[3] = {NULL};
    snprintf(start, sizeof start, PREFIX "=%" PRIu64 ":%" PRIu64 ":%" PRId64 ":", launched->system,
             launched->born, launched->pid);
    for (const char *at = variables; at < variables + size; at += strlen(at) + 1)
        if (strncmp(at, start, strlen(start)) == 0)
            found[0] = (char *)at;
        else if (strncmp(at, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            found[1] = (char *)at;
    return sp_launch_is_in(found);
}

bool sp_launch_is_by_valgrind(char *const *variables)
{
    return has_variable(variables, "VALGRIND_LAUNCHER=", "");
}
