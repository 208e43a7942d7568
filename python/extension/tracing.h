/* Recursive tracing: tracing.c decides what a Python call is recorded as, and tracing_monitor.c
 * (from CPython 3.12) or tracing_hook.c (before) hears of the calls. See core.h for the rules. */
#ifndef SP_PYTHON_TRACING_H
#define SP_PYTHON_TRACING_H

#include "python/extension/core.h"

#include "runtime/tracing.h"

#define SP_PY_HAS_MONITORING (PY_VERSION_HEX >= 0x030C0000)
#define SP_PY_INLINE static inline __attribute__((always_inline))

/* Keeps its decision on each code object in that object. */
struct sp_py_filter {
    PyObject ob_base;
    PyObject *name_of;
    Py_ssize_t slot;
};

/* A stretch of the program that is traced, or exempt. */
struct sp_py_block {
    PyObject ob_base;
    struct sp_py_recorder *recorder;
    struct sp_py_filter *filter;       /* may be NULL if it is exempt */
    struct sp_py_block *outer;         /* in its context, or NULL */
    struct sp_py_block *older, *newer; /* among all that are open */
    uint64_t newest_thread;            /* when it opened */
    uint64_t start_ticks;
    char is_open, is_exempt, is_global;
};

extern __attribute__((visibility("hidden"))) struct sp_py_tracing {
    struct sp_py_block *global; /* the newest of those that cover all threads, or NULL */
    Py_ssize_t local_blocks;    /* how many others are open */
    Py_ssize_t tracing_blocks;  /* how many of either kind are not exempt */
    /* The last answer of sp_py_tracing_find_block(). A thread's id is never 0. */
    uint64_t seen_thread, seen_context;
    struct sp_py_block *seen_block;
} sp_py_tracing;

/* tracing.c */

int sp_py_tracing_prepare(PyObject *module);
struct sp_py_block *sp_py_tracing_find_block(void);

/* What a filter keeps, unless it is the id of a region. */
enum { SP_PY_FAILED = -2, SP_PY_REJECTED = -1, SP_PY_UNDECIDED = 0 };

/* For the code of the frame that is starting. It fails only if a signal handler raises. */
int sp_py_filter_decide(struct sp_py_filter *filter, PyObject *code);

/* The block that traces the running code, or NULL. `thread` is the caller's, or NULL. */
static inline const struct sp_py_block *sp_py_tracing_block(const PyThreadState *thread)
{
    const struct sp_py_block *block = sp_py_tracing.global;
    if (sp_py_tracing.local_blocks) {
        thread = thread ? thread : PyThreadState_Get();
        bool is_known = thread->id == sp_py_tracing.seen_thread &&
                        thread->context_ver == sp_py_tracing.seen_context;
        block =
            __builtin_expect(is_known, 1) ? sp_py_tracing.seen_block : sp_py_tracing_find_block();
    }
    return block && !block->is_exempt ? block : NULL;
}

#if SP_PY_HAS_MONITORING
#define SP_PY_CODE(name) PyUnstable_Code_##name
#else
#define SP_PY_CODE(name) _PyCode_##name
#endif

static inline int sp_py_filter_recall(const struct sp_py_filter *filter, PyObject *code)
{
    void *kept = NULL;
#if SP_PY_HAS_MONITORING
    SP_PY_CODE(GetExtra)(code, filter->slot, &kept);
#else
    /* The same without a call, since the hook costs so much more. These versions stay as they are.
     */
    const struct {
        Py_ssize_t size;
        void *slots[];
    } *extra = ((PyCodeObject *)code)->co_extra;
    if (extra && filter->slot < extra->size)
        kept = extra->slots[filter->slot];
#endif
    return (int)(intptr_t)kept;
}

/* Both return the filter's decision. */
SP_PY_INLINE int sp_py_trace_begin(const struct sp_py_block *block, PyObject *code)
{
    int region = sp_py_filter_recall(block->filter, code);
    if (__builtin_expect(region == SP_PY_UNDECIDED, 0)) {
        region = sp_py_filter_decide(block->filter, code);
        if (sp_py_tracing_block(NULL) != block) /* another thread has closed it */
            return region == SP_PY_FAILED ? region : SP_PY_UNDECIDED;
    }
    if (region <= 0)
        return region;
    sp_py_follow_tasks();
    if (block->recorder->is_default)
        sp_begin(region);
    else
        sp_run_begin(block->recorder->run, region);
    return region;
}

SP_PY_INLINE int sp_py_trace_end(const struct sp_py_block *block, PyObject *code)
{
    int region = sp_py_filter_recall(block->filter, code);
    if (region <= 0)
        return region;
    bool is_in_task = sp_py_follow_tasks();
    if (block->recorder->is_default)
        sp_end(region);
    else
        sp_run_end(block->recorder->run, region);
    if (is_in_task)
        sp_task_settle();
    return region;
}

/* tracing_monitor.c or tracing_hook.c */

/* Has the interpreter report the calls of all threads, at least those that `filter` accepts. */
int sp_py_calls_subscribe(const struct sp_py_filter *filter);

/* Once no block traces. With `soon_again` it may put off the work. Returns a sentence if calls
 * were missed, or NULL. Raises nothing. */
const char *sp_py_calls_unsubscribe(bool soon_again);

#endif
