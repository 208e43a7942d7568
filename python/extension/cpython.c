#include "python/extension/cpython.h"

PyObject *sp_py_attribute(PyObject *object, const char *name)
{
    PyObject *interned = PyUnicode_InternFromString(name);
    PyObject *value = interned ? PyObject_GetAttr(object, interned) : NULL;
    Py_XDECREF(interned);
    return value;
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

int sp_py_add_methods(PyTypeObject *type, PyMethodDef *methods)
{
    int status = PyType_Ready(type);
    for (; status == 0 && methods->ml_name; methods++) {
        if (PyDict_GetItemString(type->tp_dict, methods->ml_name))
            continue;
        PyObject *method = PyDescr_NewMethod(type, methods);
        status = method ? PyDict_SetItemString(type->tp_dict, methods->ml_name, method) : -1;
        Py_XDECREF(method);
        PyType_Modified(type);
    }
    return status;
}
