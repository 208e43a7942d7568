#include "counters/group/catalog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters/group/names.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/intern.h"

/* A walk over a shelf, in the order of precedence. It ends when `visit` returns true. */
struct walk {
    bool (*visit)(const char *name, const char *path, void *context);
    void *context;
    const char *folder;
    bool done;
};

static int visit_file(const char *file, void *context)
{
    struct walk *walk = context;
    char name[NAME_MAX + 1];
    char path[PATH_MAX];
    if (file[0] == '.' || !sp_name_ends(file, ".txt") ||
        sp_path(path, "%s/%s", walk->folder, file) < 0)
        return 0;
    snprintf(name, sizeof name, "%.*s", (int)(strlen(file) - strlen(".txt")), file);
    walk->done = walk->visit(name, path, walk->context);
    return walk->done;
}

static void walk_folder(struct walk *walk, const char *folder)
{
    struct walk inner = {walk->visit, walk->context, folder, walk->done};
    if (!inner.done)
        sp_list_folder(folder, visit_file, &inner);
    walk->done = inner.done;
}

static int visit_architecture(const char *architecture, void *context)
{
    struct walk *walk = context;
    char folder[PATH_MAX];
    if (!sp_name_starts(architecture, "nvidia") &&
        sp_path(folder, "%s/%s", walk->folder, architecture) == 0)
        walk_folder(walk, folder);
    return walk->done;
}

static void walk_likwid_root(struct walk *walk, struct sp_shelf shelf, const char *root)
{
    struct walk inner = {walk->visit, walk->context, root, walk->done};
    if (shelf.kind == SP_SHELF_LIKWID_ANY)
        sp_list_folder(root, visit_architecture, &inner);
    else if (shelf.likwid->architecture[0])
        visit_architecture(shelf.likwid->architecture, &inner);
    walk->done = inner.done;
}

static bool walk_shelf(struct sp_shelf shelf, bool (*visit)(const char *, const char *, void *),
                       void *context)
{
    struct walk walk = {.visit = visit, .context = context};
    char folder[PATH_MAX];
    if (shelf.kind == SP_SHELF_USER) {
        for (const char *list = getenv(SP_GROUP_PATH_VARIABLE); list && *list;) {
            size_t length = strcspn(list, ":");
            if (sp_path(folder, "%.*s", (int)length, list) == 0)
                walk_folder(&walk, folder);
            list += length + (list[length] == ':');
        }
    } else if (shelf.kind == SP_SHELF_OURS) {
        sp_install_path(folder, SP_INSTALL_DATA, "groups");
        walk_folder(&walk, folder);
    } else if (shelf.likwid->root[0]) {
        const char *home = getenv("HOME");
        walk_likwid_root(&walk, shelf, shelf.likwid->root);
        if (home && sp_path(folder, "%s/.likwid/groups", home) == 0)
            walk_likwid_root(&walk, shelf, folder);
    }
    return walk.done;
}

bool sp_catalog_is_path(const char *name)
{
    return strchr(name, '/') || sp_name_ends(name, ".txt");
}

struct search {
    const char *name;
    char path[PATH_MAX];
};

static bool match(const char *name, const char *path, void *context)
{
    struct search *search = context;
    return sp_is_alike(name, search->name) && sp_path(search->path, "%s", path) == 0;
}

bool sp_catalog_find(struct sp_shelf shelf, const char *name, char path[PATH_MAX])
{
    struct search search = {.name = name};
    return walk_shelf(shelf, match, &search) && sp_path(path, "%s", search.path) == 0;
}

enum { SUGGESTIONS = 3 };

struct nearest {
    const char *wanted;
    struct suggestion {
        char name[NAME_MAX + 1];
        int distance;
    } best[SUGGESTIONS + 1]; /* sorted, with room for a newcomer */
    size_t count;
};

static int compare_suggestions(const void *left, const void *right)
{
    const struct suggestion *a = left;
    const struct suggestion *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return strcmp(a->name, b->name);
}

static bool consider(const char *name, const char *path, void *context)
{
    (void)path;
    struct nearest *nearest = context;
    for (size_t i = 0; i < nearest->count; i++)
        if (sp_is_alike(nearest->best[i].name, name))
            return false;
    struct suggestion *newcomer = &nearest->best[nearest->count];
    snprintf(newcomer->name, sizeof newcomer->name, "%s", name);
    /* FLOPS is nearer to FLOPS_DP than to any name of its own length. */
    bool extends = sp_name_starts(name, nearest->wanted);
    newcomer->distance = extends ? 1 : sp_name_distance(nearest->wanted, name);
    qsort(nearest->best, nearest->count + 1, sizeof *newcomer, compare_suggestions);
    nearest->count += nearest->count < SUGGESTIONS;
    return false;
}

int sp_catalog_fail_unknown(const char *name, const struct sp_likwid_folders *likwid,
                            struct sp_error *error)
{
    struct nearest nearest = {.wanted = name};
    for (enum sp_shelf_kind kind = SP_SHELF_USER; kind <= SP_SHELF_LIKWID; kind++)
        walk_shelf((struct sp_shelf){kind, likwid}, consider, &nearest);
    sp_fail(error, "unknown counter group '%.100s'", name);
    for (size_t i = 0; i < nearest.count; i++)
        sp_append(error->text, sizeof error->text, "%s%s", i ? ", " : "; the nearest are ",
                  nearest.best[i].name);
    return sp_fail(error, "%s (scope-launch --list-groups shows all)", error->text);
}

static bool collect(const char *name, const char *path, void *paths)
{
    (void)name;
    return sp_intern_add(paths, path, strlen(path)) < 0;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(strrchr(*(const char *const *)a, '/'), strrchr(*(const char *const *)b, '/'));
}

int sp_catalog_list(struct sp_shelf shelf, void (*visit)(const char *path, void *context),
                    void *context)
{
    struct sp_intern paths = {0};
    const char **sorted = NULL;
    if (!walk_shelf(shelf, collect, &paths))
        sorted = (const char **)calloc(paths.count + 1, sizeof *sorted);
    if (sorted) {
        for (uint32_t i = 0; i < paths.count; i++)
            sorted[i] = sp_intern_key(&paths, (int32_t)i, NULL);
        qsort((void *)sorted, paths.count, sizeof *sorted, compare_files);
        for (uint32_t i = 0; i < paths.count; i++)
            visit(sorted[i], context);
    }
    int result = sorted ? 0 : -1;
    free((void *)sorted);
    sp_intern_clear(&paths);
    return result;
}
