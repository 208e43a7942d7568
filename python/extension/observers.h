/* Tells the modes that ask for it of each region call. */
#ifndef SP_PYTHON_OBSERVERS_H
#define SP_PYTHON_OBSERVERS_H

#include "python/extension/objects.h"

/* Call enter() or exit() of the recorder's observers and of `own`, a tuple or NULL. `function` is
 * NULL for a `with` block. They keep the current exception, and raise none. */
void sp_py_observe_enter(struct sp_py_region *region, PyObject *function, PyObject *own);
void sp_py_observe_exit(struct sp_py_region *region, PyObject *function, PyObject *own);

static inline void sp_py_function_begin(struct sp_py_function *function)
{
    if (function->observers || function->region->recorder->is_watched)
        sp_py_observe_enter(function->region, function->inner, function->observers);
    sp_py_region_begin(function->region, NULL);
}

static inline void sp_py_function_end(struct sp_py_function *function)
{
    sp_py_region_end(function->region, NULL);
    if (function->observers || function->region->recorder->is_watched)
        sp_py_observe_exit(function->region, function->inner, function->observers);
}

int sp_py_observers_start(void);

#endif
