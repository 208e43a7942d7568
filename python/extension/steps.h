/* Times the generators, coroutines and async generators of profiled functions.
 *
 * A step lasts from a resumption to the next suspension. Each step of a generator is one call of
 * the region. The call of an awaitable lasts from its first step to its last, on the lane of its
 * task; an async generator makes one awaitable for each value. */
#ifndef SP_PYTHON_STEPS_H
#define SP_PYTHON_STEPS_H

#include "python/extension/objects.h"

struct sp_py_steps {
    PyObject ob_base;
    PyObject *inner;
    struct sp_py_function *function;
    /* A list of the regions whose `with` blocks it is inside, outermost first. NULL for a
     * coroutine, whose blocks end before its call does. */
    PyObject *blocks;
    PyObject *annotation; /* its own, but during a call the one around it; or NULL */
    PyObject *context;    /* in which an awaitable's open call began; or NULL */
    PyObject *weak_references;
    bool is_awaitable, running, is_in_call, finished;
};

/* Each takes a step, as the slot or method of that name does. */
PySendResult sp_py_steps_send(PyObject *object, PyObject *value, PyObject **result);
PyObject *sp_py_steps_throw(struct sp_py_steps *self, PyObject *args);
PyObject *sp_py_steps_close(struct sp_py_steps *self, PyObject *ignored);

/* Calls a method of the inner object, untimed. `args` may be NULL. */
PyObject *sp_py_steps_call_inner(struct sp_py_steps *self, const char *name, PyObject *args);

/* Ends the call of an awaitable that is dropped while it awaits. An async generator is its event
 * loop's to close. */
void sp_py_steps_finalize(PyObject *object);

#endif
