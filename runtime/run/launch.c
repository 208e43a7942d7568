#include "runtime/run/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "SCOPE_PROFILER_LAUNCH"

int sp_launch_export(const struct sp_launch *launch, const struct sp_run_folder *folder,
                     const struct sp_options *options, struct sp_error *error)
{
    char text[SP_ADDRESS_SIZE];
    sp_address_format(text, &launch->opener, folder);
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
    return 0;
}

static void import_text(char *text, size_t size, const char *variable)
{
    const char *value = getenv(variable);
    snprintf(text, size, "%s", value ? value : "");
}

bool sp_launch_import(struct sp_launch *launch, struct sp_run_folder *folder)
{
    const char *text = secure_getenv(PREFIX);
    if (!text)
        return false;
    import_text(launch->pinning, sizeof launch->pinning, PREFIX "_PINNING");
    import_text(launch->note, sizeof launch->note, PREFIX "_NOTE");

    struct sp_options *options = &folder->options;
    struct sp_error ignored; /* a wrapper script has changed a variable that the launcher checked */
    sp_options_init(options);
    sp_options_read_environment(options, &ignored);
    import_text(options->output, sizeof options->output, PREFIX "_OUTPUT");
    import_text(options->journal_dir, sizeof options->journal_dir, PREFIX "_JOURNAL_DIR");
    folder->kind = SP_RUN_LAUNCH;
    return sp_address_parse(text, &launch->opener, folder) && options->output[0] == '/' &&
           sp_run_folder_locate(folder) == 0;
}

static bool has_variable(char *const *variables, const char *start, const char *content)
{
    for (; variables && *variables; variables++)
        if (strncmp(*variables, start, strlen(start)) == 0 && strstr(*variables, content))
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
    char *found[3] = {NULL};
    for (const char *at = variables; at < variables + size; at += strlen(at) + 1)
        if (strncmp(at, PREFIX "=", strlen(PREFIX "=")) == 0 &&
            sp_address_is_of(at + strlen(PREFIX "="), launched))
            found[0] = (char *)at;
        else if (strncmp(at, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            found[1] = (char *)at;
    return sp_launch_is_in(found);
}

bool sp_launch_is_by_valgrind(char *const *variables)
{
    return has_variable(variables, "VALGRIND_LAUNCHER=", "");
}
