#include "runtime/modules/memory/ending.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* exit() runs the destructors of its thread's own variables before all others. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): libc's
int __cxa_thread_atexit_impl(void (*destroy)(void *object), void *object, void *inside_library);

static atomic_bool is_exiting;
static void (*before_end)(void);
static int (*python_is_finalizing)(void);

static void note_exit(void *unused)
{
    (void)unused;
    before_end();
    is_exiting = true;
}

/* A program that only embeds Python goes on after it. */
static bool is_interpreter(void)
{
    char path[PATH_MAX] = "";
    return readlink("/proc/self/exe", path, sizeof path - 1) > 0 &&
           strncmp(basename(path), "python", 6) == 0;
}

void sp_ending_watch(void (*before)(void))
{
    static bool watches_python;
    static bool watches_exit;
    before_end = before;
    if (!watches_exit && gettid() == getpid())
        watches_exit = __cxa_thread_atexit_impl(note_exit, NULL, &watches_exit) == 0;
    if (!watches_python && is_interpreter()) {
        void *function = dlsym(RTLD_DEFAULT, "Py_IsFinalizing");
        *(void **)&python_is_finalizing =
            function ? function : dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
        dlerror();
    }
    watches_python = true;
}

bool sp_ending_has_begun(void)
{
    return is_exiting || (python_is_finalizing && python_is_finalizing());
}
