#include "python/extension/tracing.h"

struct sp_py_tracing sp_py_tracing;

static PyObject *innermost_block;  /* a context variable, so that each task has its own */
static struct sp_py_block *newest; /* of the open blocks, each of which this list keeps alive */

/* A task keeps the context that it was created in, with blocks that have closed since. */
static struct sp_py_block *block_of_context(void)
{
    PyObject *value = NULL;
    PyContextVar_Get(innermost_block, NULL, &value);
    Py_XDECREF(value); /* the context keeps it */
    struct sp_py_block *block = value == Py_None ? NULL : (struct sp_py_block *)value;
    while (block && !block->is_open)
        block = block->outer;
    return block;
}

static struct sp_py_block *find_block(uint64_t thread)
{
    struct sp_py_block *block = block_of_context();
    if (block || sp_py_tracing.global)
        return block ? block : sp_py_tracing.global;
    for (block = newest; block && (block->is_exempt || thread <= block->newest_thread);)
        block = block->older;
    return block;
}

struct sp_py_block *sp_py_tracing_find_block(void)
{
    const PyThreadState *thread = PyThreadState_Get();
    sp_py_tracing.seen_thread = thread->id;
    sp_py_tracing.seen_context = thread->context_ver;
    return sp_py_tracing.seen_block = find_block(thread->id);
}

static void count_block(const struct sp_py_block *block, int change)
{
    sp_py_tracing.seen_thread = 0;
    sp_py_tracing.tracing_blocks += block->is_exempt ? 0 : change;
    if (!block->is_global) {
        sp_py_tracing.local_blocks += change;
        return;
    }
    sp_py_tracing.global = newest;
    while (sp_py_tracing.global && !sp_py_tracing.global->is_global)
        sp_py_tracing.global = sp_py_tracing.global->older;
}

static int set_context(struct sp_py_block *block)
{
    SP_PY_OWNED PyObject *token =
        PyContextVar_Set(innermost_block, block ? (PyObject *)block : Py_None);
    return token ? 0 : -1;
}

int sp_py_tracing_open(struct sp_py_block *block)
{
    block->outer = (struct sp_py_block *)Py_XNewRef(block_of_context());
    if (!block->is_global && set_context(block) < 0)
        return -1;
    block->newest_thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get())->id;
    block->is_open = true;
    block->older = newest;
    if (newest)
        newest->newer = block;
    newest = (struct sp_py_block *)Py_NewRef(block);
    count_block(block, 1);
    return 0;
}

void sp_py_tracing_close(struct sp_py_block *block)
{
    bool is_innermost = block_of_context() == block;
    block->is_open = false;
    if (block->older)
        block->older->newer = block->newer;
    *(block->newer ? &block->newer->older : &newest) = block->older;
    count_block(block, -1);
    if (is_innermost && set_context(block->outer) < 0)
        PyErr_Clear();
    Py_DECREF(block);
}

const struct sp_py_block *sp_py_tracing_newest(void)
{
    return newest;
}

int sp_py_tracing_start(void)
{
    sp_py_tracing = (struct sp_py_tracing){0};
    newest = NULL;
    innermost_block = PyContextVar_New("scope_profiler.tracing", NULL);
    return innermost_block ? 0 : -1;
}
