/* Python's part in GPU timing. The caller holds the GIL. */
#ifndef SP_PYTHON_GPU_H
#define SP_PYTHON_GPU_H

#include "python/extension/cpython.h"

/* Forgets the objects of an earlier Py_Initialize(). */
int sp_py_gpu_start(void);
int sp_py_gpu_add(PyObject *module);

#endif
