/* The object that a traced or exempt stretch of the program opens and closes. */
#include "python/extension/additions.h"

#include <structmember.h>

#include "python/extension/exceptions.h"
#include "python/extension/trace_calls.h"
#include "runtime/internal/link.h"

/* A filter's slots, and the ids of threads, hold in one interpreter alone. */
static int open_block(struct sp_py_block *self)
{
    const struct sp_py_block *other = sp_py_tracing_newest();
    self->interpreter = PyInterpreterState_Get();
    if (other && other->interpreter != self->interpreter) {
        PyErr_SetString(PyExc_RuntimeError, "another interpreter of this process is being traced");
        return -1;
    }
    if (!self->is_exempt && sp_py_calls_subscribe(self->filter) < 0)
        return -1;
    self->start_ticks = sp_library.traced_now();
    return sp_py_tracing_open(self);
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
    bool has_filter = Py_IS_TYPE(filter, &sp_py_filter_type);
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

static PyObject *block_close(struct sp_py_block *self, PyObject *soon_again)
{
    if (!self->is_open)
        Py_RETURN_NONE;
    sp_py_tracing_close(self);
    if (self->is_exempt)
        Py_RETURN_NONE;
    const struct sp_py_block *next = sp_py_tracing_block(NULL);
    if (!next || next->recorder != self->recorder || next->filter != self->filter) {
        bool is_in_task = sp_py_follow_tasks();
        sp_library.traced_end_since(self->recorder->run, self->start_ticks);
        if (is_in_task)
            sp_library.task_settle();
    }
    const char *loss =
        sp_py_tracing.tracing_blocks ? NULL : sp_py_calls_unsubscribe(soon_again == Py_True);
    if (loss)
        sp_library.run_report(self->recorder->run, loss);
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
    struct sp_py_exception exception = sp_py_put_aside();
    if (sp_py_tracing.tracing_blocks)
        sp_py_calls_subscribe(NULL);
    sp_py_put_back(exception);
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

PyTypeObject sp_py_block_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.TraceBlock",
    .tp_basicsize = sizeof(struct sp_py_block),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = block_new,
    .tp_dealloc = block_dealloc,
    .tp_methods = block_methods,
    .tp_members = block_members,
};
