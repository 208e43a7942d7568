#include "python/extension/held.h"

Py_ssize_t sp_py_running_steps;

/* The list of this thread's innermost step. An owned reference, since greenlets can end steps in
 * any order. */
static _Thread_local PyObject *current_held;

void sp_py_hold(struct sp_py_region *region)
{
    if (current_held && PyList_Append(current_held, (PyObject *)region) < 0)
        PyErr_Clear();
}

bool sp_py_release(struct sp_py_region *region)
{
    for (Py_ssize_t i = current_held ? PyList_GET_SIZE(current_held) : 0; i-- > 0;) {
        if (PyList_GET_ITEM(current_held, i) == (PyObject *)region) {
            if (PyList_SetSlice(current_held, i, i + 1, NULL) < 0)
                PyErr_Clear();
            return true;
        }
    }
    return false;
}

PyObject *sp_py_held_enter(PyObject *held)
{
    PyObject *outer = current_held;
    current_held = Py_XNewRef(held);
    sp_py_running_steps++;
    return outer;
}

void sp_py_held_leave(PyObject *outer)
{
    sp_py_running_steps--;
    Py_XSETREF(current_held, outer);
}
