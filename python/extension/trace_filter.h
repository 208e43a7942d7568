/* Decides, once for each code object, which region its calls are recorded as. */
#ifndef SP_PYTHON_TRACE_FILTER_H
#define SP_PYTHON_TRACE_FILTER_H

#include "python/extension/cpython.h"

#define SP_PY_HAS_MONITORING (PY_VERSION_HEX >= 0x030C0000)

/* Keeps its decision on each code object in that object. */
struct sp_py_filter {
    PyObject ob_base;
    PyObject *name_of;
    Py_ssize_t slot;
};

extern PyTypeObject sp_py_filter_type;

/* What a filter keeps, unless it is the id of a region. */
enum { SP_PY_FAILED = -2, SP_PY_REJECTED = -1, SP_PY_UNDECIDED = 0 };

/* For the code of the frame that is starting. It fails only if a signal handler raises. */
int sp_py_filter_decide(struct sp_py_filter *filter, PyObject *code);

#if SP_PY_HAS_MONITORING
#define SP_PY_CODE(name) PyUnstable_Code_##name
#else
#define SP_PY_CODE(name) _PyCode_##name
#endif

static inline int sp_py_filter_recall(const struct sp_py_filter *filter, PyObject *code)
{
    void *kept = NULL;
#if SP_PY_HAS_MONITORING
    SP_PY_CODE(GetExtra)(code, filter->slot, &kept);
#else
    /* The same without a call, since the hook costs so much more. These versions stay as they are.
     */
    const struct {
        Py_ssize_t size;
        void *slots[];
    } *extra = ((PyCodeObject *)code)->co_extra;
    if (extra && filter->slot < extra->size)
        kept = extra->slots[filter->slot];
#endif
    return (int)(intptr_t)kept;
}

#endif
