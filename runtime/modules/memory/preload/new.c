/* The operators of C++, under their mangled names. There are three cases:
 *
 * - The process started with a C++ library, whose operators call malloc(). They are passed on.
 * - Its allocator has operators of its own, as jemalloc has. They are counted here.
 * - It started with none, like Python. What it loads later is served from malloc().
 *
 * No exception may pass while allocations are hidden, since C could not reveal them again. */
#include <dlfcn.h>
#include <stdlib.h>

#include "runtime/modules/memory/preload/wrapping.h"

/* Their arguments are all in registers, so the type with the most of them serves every form. */
typedef void *operator_function(uintptr_t first, uintptr_t second, uintptr_t third);

/* Each `new` is followed by its form that returns NULL in place of throwing. */
#define NEW_FORMS(X, name, is_aligned) X(name, is_aligned, 1) X(name##RKSt9nothrow_t, is_aligned, 0)

#define DELETE_FORMS(X, name)                                                                      \
    X(name)                                                                                        \
    X(name##m)                                                                                     \
    X(name##RKSt9nothrow_t)                                                                        \
    X(name##St11align_val_t)                                                                       \
    X(name##mSt11align_val_t)                                                                      \
    X(name##St11align_val_tRKSt9nothrow_t)

#define FORMS(NEW, DELETE)                                                                         \
    NEW_FORMS(NEW, _Znwm, false)                                                                   \
    NEW_FORMS(NEW, _Znam, false)                                                                   \
    NEW_FORMS(NEW, _ZnwmSt11align_val_t, true)                                                     \
    NEW_FORMS(NEW, _ZnamSt11align_val_t, true)                                                     \
    DELETE_FORMS(DELETE, _ZdlPv)                                                                   \
    DELETE_FORMS(DELETE, _ZdaPv)

#define NEW_ID(name, is_aligned, throws) FORM##name,
#define DELETE_ID(name) FORM##name,
enum form { FORMS(NEW_ID, DELETE_ID) FORM_COUNT };

#define NEW_ROW(name, is_aligned, throws) DELETE_ROW(name)
#define DELETE_ROW(name) SP_WRAPPER(name, NULL, SP_REDIRECT_INNER_CALLS),
static struct sp_wrapper wrappers[] = {FORMS(NEW_ROW, DELETE_ROW){0}};

static operator_function *next[FORM_COUNT];
static bool is_decided, bypasses_malloc, program_has_some;

static operator_function *as_operator(void *address)
{
    operator_function *function;
    *(void **)&function = address;
    return function;
}

/* Early, because the loader's lock may later be held by a thread that waits for this one. */
__attribute__((constructor)) SP_NOINLINE void sp_find_operators(void)
{
    if (is_decided)
        return;
    void *plain = sp_next_definition("_Znwm");
    for (int form = 0; plain && form < FORM_COUNT; form++)
        next[form] = as_operator(sp_next_definition(wrappers[form].name));
    bypasses_malloc = plain && sp_are_of_one_object(plain, sp_next_definition("malloc"));
    void *first = plain ? NULL : dlsym(RTLD_DEFAULT, "_Znwm");
    program_has_some = first && !sp_are_of_one_object(first, wrappers);
    is_decided = true;
    dlerror();
}

void sp_redirect_operators(void)
{
    static struct sp_interposer interposer = {.wrappers = wrappers};
    if (bypasses_malloc)
        sp_interpose(&interposer);
}

/* Only a C++ library can throw, or pair its operators with those that the program has replaced. */
static SP_NOINLINE operator_function *find_in_library(enum form form, const void *caller)
{
    Dl_info info;
    const char *holders[] = {"libstdc++.so.6", "libc++.so.1",
                             dladdr(caller, &info) ? info.dli_fname : ""};
    for (size_t i = 0; i < sizeof holders / sizeof *holders; i++) {
        void *library = *holders[i] ? dlopen(holders[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *function = library ? dlsym(library, wrappers[form].name) : NULL;
        if (function && !sp_are_of_one_object(function, wrappers))
            return program_has_some ? next[form] = as_operator(function) : as_operator(function);
    }
    abort();
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block;
    alignment = alignment > sizeof block ? alignment : sizeof block;
    return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

static inline void *allocate(enum form form, enum form nothrow, bool is_aligned, const void *caller,
                             size_t size, uintptr_t second, uintptr_t third)
{
    void *block = NULL;
    if (!is_decided)
        sp_find_operators();
    if (bypasses_malloc && next[nothrow]) {
        uintptr_t tag = (uintptr_t)wrappers;
        int64_t countdown = sp_hide();
        block = sp_count(next[nothrow](size, is_aligned ? second : tag, tag), size, countdown);
    } else if (!next[form] && !program_has_some) {
        block = is_aligned ? allocate_aligned(size ? size : 1, second) : malloc(size ? size : 1);
    }
    if (block)
        return block;
    return (next[form] ? next[form] : find_in_library(form, caller))(size, second, third);
}

static inline void release(enum form form, const void *caller, void *block, uintptr_t second,
                           uintptr_t third)
{
    if (!is_decided)
        sp_find_operators();
    if (bypasses_malloc && sp_may_be_sampled(block))
        sp_hooks.freeing(block, NULL);
    if (next[form] || program_has_some)
        (next[form] ? next[form] : find_in_library(form, caller))((uintptr_t)block, second, third);
    else
        free(block);
}

typedef void *new_block;

#define DEFINE_NEW(name, is_aligned, throws)                                                       \
    SP_API new_block name(size_t size, uintptr_t second, uintptr_t third)                          \
    {                                                                                              \
        return allocate(FORM##name, FORM##name + (throws), is_aligned,                             \
                        __builtin_return_address(0), size, second, third);                         \
    }

#define DEFINE_DELETE(name)                                                                        \
    SP_API void name(void *block, uintptr_t second, uintptr_t third)                               \
    {                                                                                              \
        release(FORM##name, __builtin_return_address(0), block, second, third);                    \
    }

FORMS(DEFINE_NEW, DEFINE_DELETE) // NOLINT(bugprone-reserved-identifier)
