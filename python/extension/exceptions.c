#include "python/extension/exceptions.h"

#include <unistd.h>

/* A signal handler is given a number, and the frame that it interrupts. */
static bool has_signal_arguments(PyObject *sequence, const PyFrameObject *caller)
{
    PyObject *const *items = PySequence_Fast_ITEMS(sequence);
    for (Py_ssize_t i = 1; i < PySequence_Fast_GET_SIZE(sequence); i++)
        if (PyLong_Check(items[i - 1]) && items[i] == (const PyObject *)caller)
            return true;
    return false;
}

static bool is_signal_handler(PyFrameObject *frame, const PyFrameObject *caller)
{
    SP_PY_OWNED PyObject *locals = sp_py_attribute((PyObject *)frame, "f_locals");
    SP_PY_OWNED PyObject *values = locals ? PyMapping_Values(locals) : NULL;
    bool found = values && has_signal_arguments(values, caller);
    for (Py_ssize_t i = 0; values && !found && i < PyList_GET_SIZE(values); i++) {
        PyObject *value = PyList_GET_ITEM(values, i); /* perhaps *args */
        found = PyTuple_Check(value) && has_signal_arguments(value, caller);
    }
    PyErr_Clear();
    return found;
}

static bool belongs_to_program(const struct sp_py_exception *exception)
{
    if (!PyErr_GivenExceptionMatches(exception->kind, PyExc_Exception))
        return true;
    const PyTracebackObject *entry = (PyTracebackObject *)exception->traceback;
    for (; entry && entry->tb_next; entry = entry->tb_next)
        if (is_signal_handler(entry->tb_next->tb_frame, entry->tb_frame))
            return true;
    return false;
}

/* Takes over the reference. */
static int raise_again(void *value)
{
    PyErr_Restore(Py_NewRef(Py_TYPE(value)), value, PyException_GetTraceback(value));
    return -1;
}

/* Only the main thread of the main interpreter runs signal handlers and, from 3.12, pending calls.
 * Another can be sent just a class. */
static void hand_to_program(const struct sp_py_exception *exception)
{
    if (exception->traceback)
        PyException_SetTraceback(exception->value, exception->traceback);
    bool is_main = gettid() == getpid() && PyInterpreterState_Get() == PyInterpreterState_Main();
    if (is_main && Py_AddPendingCall(raise_again, exception->value) == 0)
        Py_INCREF(exception->value);
    else
        PyThreadState_SetAsyncExc(PyThread_get_thread_ident(), exception->kind);
}

/* Returns whether an exception was ours, and so is still set. */
static bool keep_if_ours(void)
{
    if (!PyErr_Occurred())
        return false;
    struct sp_py_exception exception = sp_py_put_aside();
    PyErr_NormalizeException(&exception.kind, &exception.value, &exception.traceback);
    bool is_ours = !belongs_to_program(&exception);
    if (!is_ours)
        hand_to_program(&exception);
    PyErr_Restore(exception.kind, exception.value, exception.traceback);
    if (!is_ours)
        PyErr_Clear();
    return is_ours;
}

void sp_py_drop_exception(void)
{
    if (keep_if_ours())
        PyErr_Clear();
}

void sp_py_show_exception(PyObject *source)
{
    static bool has_shown;
    if (keep_if_ours() && !has_shown) {
        has_shown = true;
        PyErr_WriteUnraisable(source);
    }
    PyErr_Clear();
}
