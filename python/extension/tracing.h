/* Recursive tracing: which block of the program is traced, and how a call in it is recorded. */
#ifndef SP_PYTHON_TRACING_H
#define SP_PYTHON_TRACING_H

#include "python/extension/objects.h"
#include "python/extension/trace_filter.h"

/* A stretch of the program that is traced, or exempt. */
struct sp_py_block {
    PyObject ob_base;
    struct sp_py_recorder *recorder;
    struct sp_py_filter *filter;       /* may be NULL if it is exempt */
    struct sp_py_block *outer;         /* in its context, or NULL */
    struct sp_py_block *older, *newer; /* among all that are open */
    uint64_t newest_thread;            /* when it opened */
    uint64_t start_ticks;
    const PyInterpreterState *interpreter;
    char is_open, is_exempt, is_global;
};

extern SP_PRIVATE struct sp_py_tracing {
    struct sp_py_block *global; /* the newest of those that cover all threads, or NULL */
    Py_ssize_t local_blocks;    /* how many others are open */
    Py_ssize_t tracing_blocks;  /* how many of either kind are not exempt */
    /* The last answer of sp_py_tracing_find_block(). A thread's id is never 0. */
    uint64_t seen_thread, seen_context;
    struct sp_py_block *seen_block;
} sp_py_tracing;

/* Forgets the objects of an earlier Py_Initialize(). */
int sp_py_tracing_start(void);

/* The block around the running code, exempt or not; or NULL. */
struct sp_py_block *sp_py_tracing_find_block(void);

/* The newest of all that are open, or NULL. */
const struct sp_py_block *sp_py_tracing_newest(void);

/* Keeps the block alive until it is closed. Closing raises no exception. */
int sp_py_tracing_open(struct sp_py_block *block);
void sp_py_tracing_close(struct sp_py_block *block);

/* The block that traces the running code, or NULL. `thread` is the caller's, or NULL. */
static inline const struct sp_py_block *sp_py_tracing_block(const PyThreadState *thread)
{
    const struct sp_py_block *block = sp_py_tracing.global;
    if (sp_py_tracing.local_blocks) {
        thread = thread ? thread : PyThreadState_Get();
        bool is_known = thread->id == sp_py_tracing.seen_thread &&
                        thread->context_ver == sp_py_tracing.seen_context;
        block = SP_LIKELY(is_known) ? sp_py_tracing.seen_block : sp_py_tracing_find_block();
    }
    return block && !block->is_exempt ? block : NULL;
}

/* Each returns the filter's decision on the code: a region's id, or SP_PY_REJECTED and its like. */
static SP_INLINE int sp_py_trace_begin(const struct sp_py_block *block, PyObject *code)
{
    int region = sp_py_filter_recall(block->filter, code);
    if (SP_UNLIKELY(region == SP_PY_UNDECIDED)) {
        region = sp_py_filter_decide(block->filter, code);
        if (sp_py_tracing_block(NULL) != block) /* another thread has closed it */
            return region == SP_PY_FAILED ? region : SP_PY_UNDECIDED;
    }
    if (region > 0)
        sp_py_begin(block->recorder, region, NULL);
    return region;
}

static SP_INLINE int sp_py_trace_end(const struct sp_py_block *block, PyObject *code)
{
    int region = sp_py_filter_recall(block->filter, code);
    if (region > 0)
        sp_py_end(block->recorder, region, NULL);
    return region;
}

#endif
