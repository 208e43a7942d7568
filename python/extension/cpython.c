#include "python/extension/cpython.h"

enum { MOST_TYPES = 32 };

static PyTypeObject *ready_types[MOST_TYPES];
static size_t ready_count;

int sp_py_ready(PyTypeObject *type)
{
    if (PyType_HasFeature(type, Py_TPFLAGS_READY))
        return 0;
    if (ready_count == MOST_TYPES) {
        PyErr_SetString(PyExc_SystemError, "scope_profiler._core has too many types");
        return -1;
    }
    ready_types[ready_count++] = type;
    return PyType_Ready(type);
}

void sp_py_forget_types(void)
{
    while (ready_count > 0) {
        PyTypeObject *type = ready_types[--ready_count];
        type->tp_flags &= ~(Py_TPFLAGS_READY | Py_TPFLAGS_VALID_VERSION_TAG);
        type->tp_version_tag = 0;
        type->tp_dict = type->tp_bases = type->tp_mro = type->tp_weaklist = NULL;
    }
}

PyObject *sp_py_attribute(PyObject *object, const char *name)
{
    SP_PY_OWNED PyObject *interned = PyUnicode_InternFromString(name);
    return interned ? PyObject_GetAttr(object, interned) : NULL;
}

PyObject *sp_py_own_or_inner_attribute(PyObject *self, PyObject *inner, PyObject *name)
{
    PyObject *value = PyObject_GenericGetAttr(self, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return value;
    PyErr_Clear();
    return PyObject_GetAttr(inner, name);
}

PyObject *sp_py_bind(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(type))
{
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

PyObject *sp_py_call_in(const char *module, const char *function, PyObject *argument)
{
    SP_PY_OWNED PyObject *imported = PyImport_ImportModule(module);
    return imported ? PyObject_CallMethod(imported, function, "(O)", argument) : NULL;
}

PyObject *sp_py_reduce(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return sp_py_call_in("scope_profiler._pickling", "reduce", self);
}

PyObject *sp_py_same(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return Py_NewRef(self);
}

void sp_py_append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}
