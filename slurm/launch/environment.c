#include "slurm/launch/environment.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/install.h"

#define PRELOAD_SEPARATORS ": "

static bool has_entry(const char *list, const char *separators, const char *entry)
{
    while (*list) {
        size_t length = strcspn(list, separators);
        if (length == strlen(entry) && strncmp(list, entry, length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

static int prepend(const char *variable, const char *separators, const char *entry,
                   struct sp_error *error)
{
    const char *list = getenv(variable);
    list = list ? list : "";
    if (has_entry(list, separators, entry))
        return 0;
    char *longer;
    if (asprintf(&longer, "%s%s%s", entry, *list ? ":" : "", list) < 0)
        return sp_fail(error, "cannot set %s: out of memory", variable);
    int result = setenv(variable, longer, 1);
    free(longer);
    return result < 0 ? sp_fail(error, "cannot set %s: %m", variable) : 0;
}

static bool find_part(char real[PATH_MAX], const char *name)
{
    char path[PATH_MAX];
    return sp_install_path(path, SP_INSTALL_PLUGINS, name) == 0 && realpath(path, real);
}

/* Python imports the first sitecustomize on its path before it runs the program. */
static int inject_tracing(const struct sp_options *options, struct sp_warnings *warnings,
                          struct sp_error *error)
{
    char path[PATH_MAX];
    if (!sp_options_want_tracing(options))
        return 0;
    if (find_part(path, "python-startup"))
        return prepend("PYTHONPATH", ":", path, error);
    sp_warnings_add(warnings, "--recursive has no effect: this installation has no Python part");
    return 0;
}

/* The loader ends a program whose preloaded library is cut short, or lacks one that it needs. So a
 * child tries it first. Where no child can be had, we take it that all is well. */
static int try_to_load(const char *path, struct sp_error *error)
{
    struct sp_error *answer =
        mmap(NULL, sizeof *answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (answer == MAP_FAILED)
        return sp_fail(error, "cannot load the profiler: %m");
    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO); /* what the library has to say, it says in the program */
        sp_fail(answer, "%s is damaged", path);
        sp_fail(answer, "%s", dlopen(path, RTLD_LAZY | RTLD_LOCAL) ? "" : dlerror());
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    int result = answer->text[0] ? sp_fail(error, "cannot load the profiler: %s", answer->text) : 0;
    munmap(answer, sizeof *answer);
    return result;
}

static int preload(const char *name, struct sp_error *error)
{
    char path[PATH_MAX];
    if (!find_part(path, name)) {
        sp_install_path(path, SP_INSTALL_PLUGINS, name);
        return sp_fail(error, "the installation is incomplete: %s: %m", path);
    }
    if (strpbrk(path, PRELOAD_SEPARATORS))
        return sp_fail(error,
                       "cannot preload %s: LD_PRELOAD cannot hold a space or a colon; "
                       "move the installation to a path without them",
                       path);
    if (try_to_load(path, error) < 0)
        return -1;
    return prepend("LD_PRELOAD", PRELOAD_SEPARATORS, path, error);
}

int sp_environment_inject(struct sp_options *options, struct sp_warnings *warnings,
                          struct sp_error *error)
{
    char path[PATH_MAX];
    for (int i = 0; sp_module_descriptions[i]; i++) {
        const struct sp_module_description *module = sp_module_descriptions[i];
        if (module->preload && sp_options_turn_on(options, i) &&
            preload(module->preload, error) < 0) {
            sp_warnings_add(warnings, "--%s has no effect: %s", module->options->name, error->text);
            sp_options_set(options, module->options->name, "0", error);
        }
    }
    if (preload("preload.so", error) < 0)
        return -1;
    if (find_part(path, "python") && prepend("PYTHONPATH", ":", path, error) < 0)
        return -1;
    if (inject_tracing(options, warnings, error) < 0)
        return -1;
    /* AddressSanitizer stops a program in which its library is not the first. */
    return prepend("ASAN_OPTIONS", ":, ", "verify_asan_link_order=0", error);
}
