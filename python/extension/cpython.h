/* What all files of the extension need of CPython. It comes before any other header.
 *
 * Every function of the extension needs the GIL, which also guards every field. One that returns
 * NULL or -1 has set a Python exception, unless it says that it raises none. */
#ifndef SP_PYTHON_CPYTHON_H
#define SP_PYTHON_CPYTHON_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/compiler.h"

#if PY_VERSION_HEX < 0x030A0000 || defined(Py_GIL_DISABLED)
#error "scope-profiler needs CPython 3.10 or newer, with the GIL"
#endif

/* Python's tables hold functions of several signatures under one type. */
#define SP_PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* clang-format takes the bare macro, which ends in a comma, for part of the next field. */
#define SP_PY_TYPE_HEAD .ob_base = {.ob_base = PyObject_HEAD_INIT(NULL).ob_size = 0}

static inline void sp_py_release(PyObject **object)
{
    Py_XDECREF(*object);
}

/* For a local variable that has a reference, or NULL, and gives it up when its block ends. */
#define SP_PY_OWNED __attribute__((cleanup(sp_py_release)))

/* Takes over the reference to `item`, which may be NULL. A failure releases the list, and leaves
 * NULL in its place. */
void sp_py_append(PyObject **list, PyObject *item);

/* PyType_Ready(), for a static type. */
int sp_py_ready(PyTypeObject *type);

/* After Py_Finalize(), the names in their dicts may be freed, and their version tags are given to
 * other types. This has them made ready anew. */
void sp_py_forget_types(void);

/* Unlike PyObject_GetAttrString(), this hits the interpreter's attribute cache, and does not fill
 * it with copies of the name. */
PyObject *sp_py_attribute(PyObject *object, const char *name);

/* For an object that is a proxy of `inner`: its own attribute, or else that of `inner`. */
PyObject *sp_py_own_or_inner_attribute(PyObject *self, PyObject *inner, PyObject *name);

/* The tp_descr_get of what becomes a method in a class, as a function does. */
PyObject *sp_py_bind(PyObject *self, PyObject *instance, PyObject *type);

/* The __reduce__() of our objects, which is in _pickling.py. */
PyObject *sp_py_reduce(PyObject *self, PyObject *ignored);

/* The __copy__() and __deepcopy__() of an object that has no copies. */
PyObject *sp_py_same(PyObject *self, PyObject *ignored);

/* Calls a function of one of the package's modules. */
PyObject *sp_py_call_in(const char *module, const char *function, PyObject *argument);

#endif
