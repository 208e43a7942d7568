/* Listeners are Python objects, such as a tracer, that hear of each begin and end of a region. */
#ifndef SP_PYTHON_LISTENERS_H
#define SP_PYTHON_LISTENERS_H

#include "python/extension/objects.h"

/* Call enter() or exit() of the recorder's listeners and of `own`, a tuple or NULL. `function` is
 * NULL for a `with` block. They keep the current exception, and raise none. */
void sp_py_notify_enter(struct sp_py_region *region, PyObject *function, PyObject *own);
void sp_py_notify_exit(struct sp_py_region *region, PyObject *function, PyObject *own);

static inline void sp_py_function_begin(struct sp_py_function *function)
{
    if (function->listeners || function->region->recorder->must_notify)
        sp_py_notify_enter(function->region, function->inner, function->listeners);
    sp_py_region_begin(function->region, NULL);
}

static inline void sp_py_function_end(struct sp_py_function *function)
{
    sp_py_region_end(function->region, NULL);
    if (function->listeners || function->region->recorder->must_notify)
        sp_py_notify_exit(function->region, function->inner, function->listeners);
}

int sp_py_listeners_start(void);

#endif
