/* What other files add to the module. _core.pyi describes it. */
#ifndef SP_PYTHON_ADDITIONS_H
#define SP_PYTHON_ADDITIONS_H

#include "python/extension/cpython.h"

extern PyMethodDef sp_py_formula_functions[], sp_py_journal_functions[], sp_py_line_functions[],
    sp_py_spawning_functions[], sp_py_task_functions[];
extern PyTypeObject sp_py_block_type, sp_py_task_hook_type;

/* Forgets the objects of an earlier Py_Initialize(). */
void sp_py_task_hooks_start(void);

#endif
