/* Python's part in GPU timing: the frameworks' current streams, and back ends that are objects. */
#ifndef SP_PYTHON_GPU_H
#define SP_PYTHON_GPU_H

#include "python/extension/core.h"

/* Adds the functions that _core.pyi describes. */
int sp_py_gpu_prepare(PyObject *module);

#endif
