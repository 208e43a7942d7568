/* Tells the modes that ask for it of each region call. */
#include "python/extension/core.h"

/* A KeyboardInterrupt that strikes inside an observer is the application's. */
static void report_failure(PyObject *observer)
{
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyErr_Clear();
        PyErr_SetInterrupt();
        return;
    }
    static bool has_reported;
    if (has_reported)
        PyErr_Clear();
    else
        PyErr_WriteUnraisable(observer);
    has_reported = true;
}

static void tell(PyObject *observers, bool is_entry, struct sp_py_region *region,
                 PyObject *function)
{
    static PyObject *names[2];
    if (!observers)
        return;
    PyObject *kind;
    PyObject *exception;
    PyObject *traceback;
    PyErr_Fetch(&kind, &exception, &traceback);
    if (!names[is_entry])
        names[is_entry] = PyUnicode_InternFromString(is_entry ? "enter" : "exit");
    Py_INCREF(observers); /* one of them may end the run */
    Py_ssize_t count = names[is_entry] ? PyTuple_GET_SIZE(observers) : 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *args[] = {PyTuple_GET_ITEM(observers, is_entry ? i : count - 1 - i),
                            (PyObject *)region, function ? function : Py_None};
        PyObject *result = PyObject_VectorcallMethod(names[is_entry], args, 3, NULL);
        if (!result)
            report_failure(args[0]);
        Py_XDECREF(result);
    }
    Py_DECREF(observers);
    PyErr_Restore(kind, exception, traceback);
}

void sp_py_observe_enter(struct sp_py_region *region, PyObject *function, PyObject *own)
{
    tell(region->recorder->observers, true, region, function);
    tell(own, true, region, function);
    if (region->recorder->annotation)
        sp_py_annotation_apply(region->recorder);
}

void sp_py_observe_exit(struct sp_py_region *region, PyObject *function, PyObject *own)
{
    tell(own, false, region, function);
    tell(region->recorder->observers, false, region, function);
}
