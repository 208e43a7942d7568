/* The files that only add to the module, or to its types. _core.pyi describes what they add. */
#ifndef SP_PYTHON_ADDITIONS_H
#define SP_PYTHON_ADDITIONS_H

#include "python/extension/cpython.h"

int sp_py_formula_add(PyObject *module);
int sp_py_journals_add(PyObject *module);
int sp_py_lines_add(PyObject *module);
int sp_py_spawning_add(PyObject *module);
int sp_py_control_add(PyObject *module);
int sp_py_task_hooks_add(PyObject *module);
int sp_py_trace_blocks_add(PyObject *module);

/* Forgets the objects of an earlier Py_Initialize(). */
void sp_py_task_hooks_start(void);

#endif
