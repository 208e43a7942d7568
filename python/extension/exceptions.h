/* Keeps our exceptions from the program, and the program's from being lost.
 *
 * A signal handler can run inside any Python code, ours too. What it raises there, such as
 * KeyboardInterrupt or the SystemExit of a handler of SIGTERM, is the program's. */
#ifndef SP_PYTHON_EXCEPTIONS_H
#define SP_PYTHON_EXCEPTIONS_H

#include "python/extension/cpython.h"

struct sp_py_exception {
    PyObject *kind, *value, *traceback;
};

/* Clears the current exception. If it is the program's, it is raised again a moment later, in the
 * Python code that runs then. */
void sp_py_drop_exception(void);

/* Like sp_py_drop_exception(), but prints the first exception of ours, as one that `source` could
 * not raise. */
void sp_py_show_exception(PyObject *source);

/* Takes the current exception, if any, so that Python can be called. */
static inline struct sp_py_exception sp_py_put_aside(void)
{
    struct sp_py_exception exception;
    PyErr_Fetch(&exception.kind, &exception.value, &exception.traceback);
    return exception;
}

/* Makes that exception current again, and drops any that was raised since it was put aside. */
static inline void sp_py_put_back(struct sp_py_exception exception)
{
    if (PyErr_Occurred())
        sp_py_drop_exception();
    PyErr_Restore(exception.kind, exception.value, exception.traceback);
}

#endif
