#include "python/extension/trace_filter.h"

#include "python/extension/text.h"
#include "runtime/internal/link.h"

/* Borrowed. Cython tells of its calls without running a frame, so the globals are its caller's. */
static PyObject *globals_or_none(const PyObject *code)
{
    PyFrameObject *frame = PyEval_GetFrame();
    PyObject *running = frame ? (PyObject *)PyFrame_GetCode(frame) : NULL;
    Py_XDECREF(running);
    return running == code ? PyEval_GetGlobals() : Py_None;
}

int sp_py_filter_decide(struct sp_py_filter *filter, PyObject *code)
{
    SP_PY_OWNED PyObject *name =
        PyObject_CallFunctionObjArgs(filter->name_of, code, globals_or_none(code), NULL);
    const PyCodeObject *place = (PyCodeObject *)code;
    int region = name == Py_None ? SP_PY_REJECTED : SP_PY_FAILED;
    if (name && name != Py_None)
        sp_py_register(sp_library.region_traced, name, place->co_filename, place->co_firstlineno,
                       &region);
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

PyTypeObject sp_py_filter_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.TraceFilter",
    .tp_basicsize = sizeof(struct sp_py_filter),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = filter_new,
};
