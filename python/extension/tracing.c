/* Filters, and the blocks of a program that are traced with them. */
#include "python/extension/tracing.h"

#include <structmember.h>

struct sp_py_tracing sp_py_tracing;

static PyObject *innermost_block;  /* a context variable, so that each task has its own */
static struct sp_py_block *newest; /* of the open blocks, each of which this list keeps alive */

static int register_function(PyObject *name, const PyCodeObject *code)
{
    PyObject *encoded = sp_py_encode(name);
    PyObject *file = encoded ? sp_py_encode(code->co_filename) : NULL;
    int region = file ? sp_region_traced(PyBytes_AS_STRING(encoded), PyBytes_AS_STRING(file),
                                         code->co_firstlineno)
                      : SP_PY_FAILED;
    Py_XDECREF(encoded);
    Py_XDECREF(file);
    return region;
}

int sp_py_filter_decide(struct sp_py_filter *filter, PyObject *code)
{
    PyObject *name = PyObject_CallFunctionObjArgs(filter->name_of, code, PyEval_GetGlobals(), NULL);
    int region = !name             ? SP_PY_FAILED
                 : name == Py_None ? SP_PY_REJECTED
                                   : register_function(name, (PyCodeObject *)code);
    Py_XDECREF(name);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a slot holds a pointer */
    void *kept = (void *)(intptr_t)region;
    if (region != SP_PY_FAILED && SP_PY_CODE(SetExtra)(code, filter->slot, kept) == 0)
        return region;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_RecursionError) &&
        !PyErr_ExceptionMatches(PyExc_MemoryError))
        return SP_PY_FAILED;
    PyErr_Clear();
    return SP_PY_UNDECIDED;
}

/* A slot is never given back, so a filter lives for good. */
static PyObject *filter_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *name_of;
    if (!PyArg_ParseTuple(args, "O", &name_of))
        return NULL;
#if SP_PY_HAS_MONITORING
    Py_ssize_t slot = PyUnstable_Eval_RequestCodeExtraIndex(NULL);
#else
    Py_ssize_t slot = _PyEval_RequestCodeExtraIndex(NULL);
#endif
    if (slot < 0)
        return PyErr_Format(PyExc_RuntimeError, "Python has no room for more distinct filters");
    struct sp_py_filter *self = (struct sp_py_filter *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->name_of = Py_NewRef(name_of);
    self->slot = slot;
    return Py_NewRef(self);
}

static PyTypeObject filter_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.TraceFilter",
    .tp_basicsize = sizeof(struct sp_py_filter),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = filter_new,
};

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
    PyObject *token = PyContextVar_Set(innermost_block, block ? (PyObject *)block : Py_None);
    Py_XDECREF(token);
    return token ? 0 : -1;
}

static int open_block(struct sp_py_block *self)
{
    self->outer = (struct sp_py_block *)Py_XNewRef(block_of_context());
    if ((!self->is_global && set_context(self) < 0) ||
        (!self->is_exempt && sp_py_calls_subscribe(self->filter) < 0))
        return -1;
    self->newest_thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get())->id;
    self->start_ticks = sp_traced_now();
    self->is_open = true;
    self->older = newest;
    if (newest)
        newest->newer = self;
    newest = (struct sp_py_block *)Py_NewRef(self);
    count_block(self, 1);
    return 0;
}

static PyObject *block_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"recorder", "filter", "is_exempt", "is_global", NULL};
    PyObject *recorder;
    PyObject *filter;
    int is_exempt = false;
    int is_global = false;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!O|pp", names, &sp_py_recorder_type,
                                     &recorder, &filter, &is_exempt, &is_global))
        return NULL;
    bool has_filter = Py_IS_TYPE(filter, &filter_type);
    struct sp_py_block *self = (struct sp_py_block *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->recorder = (struct sp_py_recorder *)Py_NewRef(recorder);
    self->filter = has_filter ? (struct sp_py_filter *)filter : NULL;
    self->is_exempt = (char)(is_exempt || !has_filter);
    self->is_global = (char)is_global;
    if (open_block(self) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void unlist(struct sp_py_block *self)
{
    self->is_open = false;
    if (self->older)
        self->older->newer = self->newer;
    *(self->newer ? &self->newer->older : &newest) = self->older;
    count_block(self, -1);
    Py_DECREF(self);
}

static PyObject *block_close(struct sp_py_block *self, PyObject *soon_again)
{
    if (!self->is_open)
        Py_RETURN_NONE;
    bool is_innermost = block_of_context() == self;
    unlist(self);
    if (is_innermost && set_context(self->outer) < 0)
        PyErr_Clear();
    if (self->is_exempt)
        Py_RETURN_NONE;
    const struct sp_py_block *next = sp_py_tracing_block(NULL);
    if (!next || next->recorder != self->recorder || next->filter != self->filter) {
        bool is_in_task = sp_py_follow_tasks();
        sp_traced_end_since(self->recorder->run, self->start_ticks);
        if (is_in_task)
            sp_task_settle();
    }
    const char *loss =
        sp_py_tracing.tracing_blocks ? NULL : sp_py_calls_unsubscribe(soon_again == Py_True);
    if (loss)
        sp_run_report(self->recorder->run, loss);
    Py_RETURN_NONE;
}

static void block_dealloc(PyObject *object)
{
    struct sp_py_block *self = (struct sp_py_block *)object;
    Py_DECREF(self->recorder);
    Py_XDECREF(self->outer);
    PyObject_Free(object);
}

static PyObject *current_block(PyObject *Py_UNUSED(type), PyObject *Py_UNUSED(ignored))
{
    struct sp_py_block *block = sp_py_tracing_find_block();
    return Py_NewRef(block ? (PyObject *)block : Py_None);
}

static PyObject *step_aside(PyObject *Py_UNUSED(type), PyObject *action)
{
    if (SP_PY_HAS_MONITORING || !sp_py_tracing.tracing_blocks)
        return PyObject_CallNoArgs(action);
    sp_py_calls_unsubscribe(false);
    PyObject *result = PyObject_CallNoArgs(action);
    PyObject *error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    if (sp_py_tracing.tracing_blocks)
        sp_py_calls_subscribe(NULL);
    PyErr_Restore(error[0], error[1], error[2]);
    return result;
}

static PyMethodDef block_methods[] = {
    {"close", SP_PY_METHOD(block_close), METH_O, NULL},
    {"current", current_block, METH_NOARGS | METH_STATIC, NULL},
    {"step_aside", step_aside, METH_O | METH_STATIC, NULL},
    {0},
};

static PyMemberDef block_members[] = {
    {"recorder", T_OBJECT, offsetof(struct sp_py_block, recorder), READONLY, NULL},
    {"filter", T_OBJECT, offsetof(struct sp_py_block, filter), READONLY, NULL},
    {"is_exempt", T_BOOL, offsetof(struct sp_py_block, is_exempt), READONLY, NULL},
    {0},
};

static PyTypeObject block_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.TraceBlock",
    .tp_basicsize = sizeof(struct sp_py_block),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = block_new,
    .tp_dealloc = block_dealloc,
    .tp_methods = block_methods,
    .tp_members = block_members,
};

int sp_py_tracing_prepare(PyObject *module)
{
    if (!innermost_block && !(innermost_block = PyContextVar_New("scope_profiler.tracing", NULL)))
        return -1;
    return PyModule_AddType(module, &filter_type) < 0 ? -1 : PyModule_AddType(module, &block_type);
}
