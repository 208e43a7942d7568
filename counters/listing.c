/* scope-launch --list-groups */
#include <stdio.h>
#include <stdlib.h>

#include "counters/choice.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"

/* The context says whose groups to show; SP_BACKEND_AUTO stands for all. */
static void print_group(const char *path, void *context)
{
    enum sp_backend backend = *(enum sp_backend *)context;
    struct sp_error error;
    struct sp_group *group = sp_group_read(path, &error);
    if (!group)
        sp_warn("%s", error.text);
    else if (backend == SP_BACKEND_AUTO || sp_backend_suits(backend, group))
        printf("  %-16s %s\n", group->name, group->description);
    sp_group_destroy(group);
}

static int print_shelf(struct sp_shelf shelf, enum sp_backend backend)
{
    return sp_catalog_list(shelf, print_group, &backend);
}

static int print_likwid_groups(void)
{
    struct sp_likwid_folders folders;
    struct sp_error problem;
    if (sp_likwid_find_folders(&folders, &problem) < 0) {
        printf("LIKWID: %s\n", problem.text);
        return 0;
    }
    printf("LIKWID (%s):\n", folders.architecture);
    return print_shelf((struct sp_shelf){SP_SHELF_LIKWID, &folders}, SP_BACKEND_AUTO);
}

static int print_papi_groups(void)
{
    char plugin[PATH_MAX];
    sp_install_path(plugin, SP_INSTALL_PLUGINS, "papi.so");
    if (!sp_exists(plugin)) {
        printf("PAPI: not part of this installation\n");
        return 0;
    }
    printf("PAPI:\n");
    return print_shelf((struct sp_shelf){SP_SHELF_OURS, NULL}, SP_BACKEND_PAPI);
}

int sp_counters_list_groups(const struct sp_options *options, struct sp_error *error)
{
    enum sp_backend named = (enum sp_backend)options->counters;
    const char *user_folders = getenv(SP_GROUP_PATH_VARIABLE);
    int result = 0;
    if (user_folders && *user_folders) {
        printf(SP_GROUP_PATH_VARIABLE ":\n");
        result |= print_shelf((struct sp_shelf){SP_SHELF_USER, NULL}, named);
    }
    if (named == SP_BACKEND_AUTO || named == SP_BACKEND_LIKWID)
        result |= print_likwid_groups();
    if (named == SP_BACKEND_AUTO || named == SP_BACKEND_PAPI)
        result |= print_papi_groups();
    if (named == SP_BACKEND_AUTO || named == SP_BACKEND_OS) {
        printf("OS:\n");
        result |= print_shelf((struct sp_shelf){SP_SHELF_OURS, NULL}, SP_BACKEND_OS);
    }
    if (result < 0 || fflush(stdout) != 0)
        return sp_fail(error, "cannot list the groups: %m");
    return 0;
}
