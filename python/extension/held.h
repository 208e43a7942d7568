/* The `with` blocks that a profiled generator is inside, which are suspended along with it.
 * None of these raises an exception. */
#ifndef SP_PYTHON_HELD_H
#define SP_PYTHON_HELD_H

#include "python/extension/objects.h"

/* While any thread is inside a step of one, `with` blocks report to the next two functions. */
extern SP_PRIVATE Py_ssize_t sp_py_running_steps;

void sp_py_hold(struct sp_py_region *region);

/* Returns whether the step held it. */
bool sp_py_release(struct sp_py_region *region);

/* Begins a step, whose blocks go into the list `held` unless that is NULL. Returns what
 * sp_py_held_leave() takes over. */
PyObject *sp_py_held_enter(PyObject *held);
void sp_py_held_leave(PyObject *outer);

#endif
