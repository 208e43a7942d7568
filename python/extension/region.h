/* The context manager that region() returns. */
#ifndef SP_PYTHON_REGION_H
#define SP_PYTHON_REGION_H

#include "python/extension/objects.h"

/* Forgets the tags of an earlier Py_Initialize(). */
int sp_py_region_start(void);

/* `name` is an exact str. `file` is a str, or NULL for the place of the calling Python code. */
PyObject *sp_py_region_create(struct sp_py_recorder *recorder, PyObject *name, PyObject *file,
                              int line);

/* Gives the region these tags, or checks them against those that it has. */
int sp_py_region_tag(struct sp_py_region *region, PyObject *tags);

int sp_py_region_add_functions(struct sp_py_region *region, PyObject *functions);

#endif
