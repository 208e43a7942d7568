/* The `with` blocks that a profiled generator is inside, which are suspended along with it.
 * None of these raises an exception. */
#ifndef SP_PYTHON_GENERATOR_BLOCKS_H
#define SP_PYTHON_GENERATOR_BLOCKS_H

#include "python/extension/objects.h"

/* How many steps of profiled generators are running, over all threads. While it is not 0, `with`
 * blocks call the next two functions as they begin and end. */
extern SP_PRIVATE Py_ssize_t sp_py_running_steps;

/* Adds a block of this region to the list of the thread's innermost step, if there is one. */
void sp_py_blocks_add(struct sp_py_region *region);

/* Takes the region's innermost block out of that list. Returns whether there was one. */
bool sp_py_blocks_remove(struct sp_py_region *region);

/* Begins a step, whose blocks go into the list `blocks` unless that is NULL. Returns the list of
 * the step around it, which sp_py_blocks_end_step() takes over. */
PyObject *sp_py_blocks_begin_step(PyObject *blocks);
void sp_py_blocks_end_step(PyObject *outer);

#endif
