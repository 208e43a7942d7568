/* Objects that pass for the generators, coroutines and async generators of profiled functions. */
#ifndef SP_PYTHON_GENERATOR_PROXY_H
#define SP_PYTHON_GENERATOR_PROXY_H

#include "python/extension/objects.h"

int sp_py_generator_proxy_prepare(void);

/* Wraps a generator, coroutine or async generator so that it is timed when it runs.
 * Returns any other object as it is. Takes over the reference to `inner`. `annotation` is
 * that of its calls, or NULL. */
PyObject *sp_py_generator_proxy(struct sp_py_function *function, PyObject *inner,
                                PyObject *annotation);

#endif
