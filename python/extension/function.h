/* What @profile puts in a function's place. */
#ifndef SP_PYTHON_FUNCTION_H
#define SP_PYTHON_FUNCTION_H

#include "python/extension/objects.h"

extern PyTypeObject sp_py_function_type;

#endif
