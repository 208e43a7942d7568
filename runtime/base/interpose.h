/* The one way to put wrappers in front of another library's functions, in a running process, and to
 * find the definitions that wrappers pass their calls to. Not collective, and errno may change. */
#ifndef SP_BASE_INTERPOSE_H
#define SP_BASE_INTERPOSE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Who is sent to a wrapper. */
enum sp_redirect {
    /* Calls from the objects that are loaded, except from one that defines the name itself. */
    SP_REDIRECT_CALLS = 1,
    /* Those too, such as libc's calls of its malloc(). */
    SP_REDIRECT_INNER_CALLS = 2 | SP_REDIRECT_CALLS,
    /* Later look-ups of the definition, by any of its names. That reaches the libraries that are
     * loaded later, those opened with RTLD_DEEPBIND, and dlsym() on a library's handle. */
    SP_REDIRECT_LOOKUPS = 4,
    SP_REDIRECT_ALL = SP_REDIRECT_CALLS | SP_REDIRECT_LOOKUPS,
};

struct sp_wrapper {
    const char *name;
    void
        *function; /* it must stay loaded; NULL for the one that our library exports by this name */
    enum sp_redirect redirect;
    /* Where the wrapper keeps the definition that it stands in front of, or NULL. The definition is
     * stored there before any call arrives, unless there is one already. */
    void **next;
    void *definition; /* private */
};

/* A row for the wrapper `wrapper` of the function `wrapped`. Its `redirect` and `next` follow. */
#define SP_WRAPPER(wrapped, wrapper, ...)                                                          \
    {                                                                                              \
        .name = #wrapped, .function = __extension__(void *)(wrapper), .redirect = __VA_ARGS__      \
    }

struct sp_interposer {
    struct sp_wrapper *wrappers; /* they end with one that has no name, and may be changed */
    /* A handle of the library that has the definitions. With NULL they are the process's first. */
    void *library;
    /* Whether to redirect the calls of the object with this path, which is "" for the program. NULL
     * takes every object but our own library. */
    bool (*takes_object)(const char *path);
    /* The launcher's preload has the same wrappers. Nothing is then done under the launcher, nor in
     * a forked child, which may find the loader locked for good. */
    bool replaces_preload;

    /* The rest starts as zeros. */
    pid_t process;
    int object_count;
    unsigned long long loads, unloads;
};

/* Applies the wrappers. A name is left alone if `next` or `library` asks for a definition and there
 * is none. So are its calls, if another tool defines it in front of that definition. A later call
 * redirects the objects that were loaded since. Not thread-safe, though other threads may be making
 * the calls. */
void sp_interpose(struct sp_interposer *interposer);

/* The rest are thread-safe, and those that look for a definition return NULL if there is none. */

/* Whether the loader finds the library that has this code before it finds libc. Uses no heap. */
bool sp_is_preloaded(void);

/* The definition that the program's calls reach, which may be ours. */
void *sp_first_definition(const char *name);

/* The definition that the program's calls would reach without our library. If that is preloaded, no
 * heap is used. */
void *sp_next_definition(const char *name);

/* The next definition of a function whose library may have been loaded privately, as mpi4py loads
 * MPI. That library stays loaded. */
void *sp_next_definition_anywhere(const char *name);

/* The path of the program or library that has this address: "" for the program, NULL for none. */
const char *sp_object_path(const void *address);

bool sp_are_of_one_object(const void *address, const void *other);

#endif
