#include "runtime/base/interpose.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/elf_tables.h"
#include "runtime/base/files.h"

static struct link_map *object_of(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return address && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

static struct link_map *own_object(void)
{
    static const char datum;
    return object_of(&datum);
}

const char *sp_object_path(const void *address)
{
    const struct link_map *object = object_of(address);
    return object ? object->l_name : NULL;
}

bool sp_are_of_one_object(const void *address, const void *other)
{
    const struct link_map *object = object_of(address);
    return object && object == object_of(other);
}

bool sp_is_preloaded(void)
{
    static atomic_int answer = -1;
    if (answer < 0) {
        const struct link_map *libc = object_of(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"));
        const struct link_map *object = own_object();
        while (object && object != libc)
            object = object->l_next;
        answer = object != NULL;
    }
    return answer;
}

/* A program that is not position-independent exports a stub for each function whose address it
 * takes. */
static bool is_stub(const void *function)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    return dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF;
}

/* Only the object's own definition, and not that of a library that it needs. If there is one, the
 * object stays loaded. */
static void *defined_by(const struct link_map *object, const char *name)
{
    void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (object_of(function) == object && !is_stub(function))
        return function;
    if (handle)
        dlclose(handle);
    return NULL;
}

static void *defined_after(const struct link_map *object, const char *name)
{
    void *function = NULL;
    while (object && !function && (object = object->l_next))
        function = defined_by(object, name);
    return function;
}

void *sp_first_definition(const char *name)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    void *function = program ? dlsym(program, name) : NULL;
    if (function && is_stub(function))
        function = defined_after(object_of(function), name);
    dlerror();
    return function;
}

void *sp_next_definition(const char *name)
{
    return sp_is_preloaded() ? dlsym(RTLD_NEXT, name) : sp_first_definition(name);
}

void *sp_next_definition_anywhere(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    const struct link_map *object = function ? NULL : own_object();
    if (!function)
        function = defined_after(object, name);
    /* Backwards, since a tool that stands in front of the library was loaded before it. */
    while (object && !function && !sp_is_preloaded() && (object = object->l_prev))
        function = defined_by(object, name);
    dlerror();
    return function;
}

/* Finds the wrapper and its definition, and takes out of `redirect` what must not be done. */
static void resolve(struct sp_wrapper *wrapper, void *library)
{
    if (!wrapper->function)
        wrapper->function = defined_by(own_object(), wrapper->name);
    void *next = wrapper->next ? *wrapper->next : NULL;
    if (!next)
        next = library ? dlsym(library, wrapper->name) : sp_first_definition(wrapper->name);
    if (wrapper->next)
        *wrapper->next = next;
    wrapper->definition = next;
    void *first = wrapper->redirect & SP_REDIRECT_CALLS ? sp_first_definition(wrapper->name) : NULL;
    if (first && first != next && first != wrapper->function)
        wrapper->redirect &= SP_REDIRECT_LOOKUPS;
    if (!wrapper->function || (!next && (wrapper->next || library)))
        wrapper->redirect = 0;
}

struct redirection {
    const struct sp_wrapper *wrappers;
    bool is_initial[256]; /* of a name whose calls are redirected; it spares most comparisons */
};

static void *choose_wrapper(const char *name, bool is_defined_there, void *context)
{
    const struct redirection *redirection = context;
    unsigned needed = is_defined_there ? SP_REDIRECT_INNER_CALLS : SP_REDIRECT_CALLS;
    if (!redirection->is_initial[(unsigned char)name[0]])
        return NULL;
    for (const struct sp_wrapper *wrapper = redirection->wrappers; wrapper->name; wrapper++)
        if ((wrapper->redirect & needed) == needed && strcmp(wrapper->name, name) == 0)
            return wrapper->function;
    return NULL;
}

struct search {
    int skip;
    struct dl_phdr_info object;
    char path[PATH_MAX];
};

static int find_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    (void)size;
    if (search->skip-- > 0)
        return 0;
    search->object = *object;
    sp_path(search->path, "%s", object->dlpi_name);
    return 1;
}

/* One object at a time, since dlopen() inside dl_iterate_phdr() can deadlock with another thread.
 */
static void redirect_calls(struct sp_interposer *interposer, struct redirection *redirection)
{
    struct search search;
    search.skip = 0;
    dl_iterate_phdr(find_object, &search);
    if (search.object.dlpi_adds == interposer->loads)
        return;
    int index = search.object.dlpi_subs == interposer->unloads ? interposer->object_count : 0;
    interposer->loads = search.object.dlpi_adds;
    interposer->unloads = search.object.dlpi_subs;
    const char *own_path = own_object()->l_name;
    for (; search.skip = index, dl_iterate_phdr(find_object, &search); index++) {
        bool is_taken = interposer->takes_object ? interposer->takes_object(search.path)
                                                 : strcmp(search.path, own_path) != 0;
        void *handle =
            is_taken ? dlopen(search.path[0] ? search.path : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (handle) {
            sp_imports_replace(&search.object, choose_wrapper, redirection);
            dlclose(handle);
        }
    }
    interposer->object_count = index;
}

static bool is_in_preload(const char *name)
{
    const char *path = sp_object_path(dlsym(RTLD_DEFAULT, name));
    return path && strstr(path, "/scope-profiler/preload.so");
}

void sp_interpose(struct sp_interposer *interposer)
{
    struct sp_wrapper *wrappers = interposer->wrappers;
    bool is_first = !interposer->process;
    if (interposer->replaces_preload &&
        (is_first ? is_in_preload(wrappers->name) : interposer->process != getpid()))
        return;
    interposer->process = getpid();
    /* All are found before any look-up changes, since two names may be one function. */
    for (struct sp_wrapper *wrapper = wrappers; is_first && wrapper->name; wrapper++)
        resolve(wrapper, interposer->library);
    struct redirection redirection = {.wrappers = wrappers};
    bool redirects_calls = false;
    for (const struct sp_wrapper *wrapper = wrappers; wrapper->name; wrapper++) {
        if (is_first && (wrapper->redirect & SP_REDIRECT_LOOKUPS))
            sp_exports_replace(wrapper->definition, wrapper->function);
        if (wrapper->redirect & SP_REDIRECT_CALLS)
            redirects_calls = redirection.is_initial[(unsigned char)wrapper->name[0]] = true;
    }
    if (redirects_calls)
        redirect_calls(interposer, &redirection);
    dlerror();
}
