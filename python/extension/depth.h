/* Lets decorated functions recurse as deep as bare ones.
 *
 * From 3.11 Python calls a function without using the C stack, so programs raise the recursion
 * limit freely. A call through our wrapper does use that stack, and from 3.12 counts against a
 * fixed limit of C calls. So a deeply nested call gets that count back, and in time a new stack, or
 * a larger one. */
#ifndef SP_PYTHON_DEPTH_H
#define SP_PYTHON_DEPTH_H

#include "python/extension/cpython.h"

/* The calls and steps of decorated functions that are running, over all threads. */
extern SP_PRIVATE Py_ssize_t sp_py_depth;

/* Whether the next call or step must go through sp_py_call_deep(). */
static inline bool sp_py_is_deep(void)
{
    return SP_UNLIKELY(sp_py_depth > 16);
}

/* Returns what `call` does, or raises RecursionError if there is no stack for it. */
PyObject *sp_py_call_deep(PyObject *(*call)(void *context), void *context);

/* Lets this thread's Python code nest that many more calls. The negative takes them back. */
static inline void sp_py_lend_frames(int count)
{
#if PY_VERSION_HEX >= 0x030C0000
    PyThreadState_Get()->py_recursion_remaining += count;
#elif PY_VERSION_HEX >= 0x030B0000
    PyThreadState_Get()->recursion_remaining += count;
#else
    PyThreadState_Get()->recursion_depth -= count;
#endif
}

/* Enough for our own Python code, which may run just below the program's recursion limit. */
enum { SP_PY_OWN_FRAMES = 50 };

#endif
