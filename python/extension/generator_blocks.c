#include "python/extension/generator_blocks.h"

Py_ssize_t sp_py_running_steps;

/* The list of this thread's innermost step. An owned reference, since greenlets can end steps in
 * any order. */
static _Thread_local PyObject *current_blocks;

void sp_py_blocks_add(struct sp_py_region *region)
{
    if (current_blocks && PyList_Append(current_blocks, (PyObject *)region) < 0)
        PyErr_Clear();
}

bool sp_py_blocks_remove(struct sp_py_region *region)
{
    for (Py_ssize_t i = current_blocks ? PyList_GET_SIZE(current_blocks) : 0; i-- > 0;) {
        if (PyList_GET_ITEM(current_blocks, i) == (PyObject *)region) {
            if (PyList_SetSlice(current_blocks, i, i + 1, NULL) < 0)
                PyErr_Clear();
            return true;
        }
    }
    return false;
}

PyObject *sp_py_blocks_begin_step(PyObject *blocks)
{
    PyObject *outer = current_blocks;
    current_blocks = Py_XNewRef(blocks);
    sp_py_running_steps++;
    return outer;
}

void sp_py_blocks_end_step(PyObject *outer)
{
    sp_py_running_steps--;
    Py_XSETREF(current_blocks, outer);
}
