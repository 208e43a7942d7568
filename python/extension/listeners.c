#include "python/extension/listeners.h"

#include "python/extension/annotations.h"
#include "python/extension/depth.h"
#include "python/extension/exceptions.h"

static PyObject *names[2];

static void tell(PyObject *listeners, bool is_entry, struct sp_py_region *region,
                 PyObject *function)
{
    if (!listeners)
        return;
    struct sp_py_exception exception = sp_py_put_aside();
    Py_INCREF(listeners); /* one of them may end the run */
    Py_ssize_t count = PyTuple_GET_SIZE(listeners);
    sp_py_lend_frames(SP_PY_OWN_FRAMES);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *args[] = {PyTuple_GET_ITEM(listeners, is_entry ? i : count - 1 - i),
                            (PyObject *)region, function ? function : Py_None};
        SP_PY_OWNED PyObject *result = PyObject_VectorcallMethod(names[is_entry], args, 3, NULL);
        if (!result)
            sp_py_show_exception(args[0]);
    }
    sp_py_lend_frames(-SP_PY_OWN_FRAMES);
    Py_DECREF(listeners);
    sp_py_put_back(exception);
}

void sp_py_notify_enter(struct sp_py_region *region, PyObject *function, PyObject *own)
{
    tell(region->recorder->listeners, true, region, function);
    tell(own, true, region, function);
    if (region->recorder->annotation)
        sp_py_annotation_apply(region->recorder);
}

void sp_py_notify_exit(struct sp_py_region *region, PyObject *function, PyObject *own)
{
    tell(own, false, region, function);
    tell(region->recorder->listeners, false, region, function);
}

int sp_py_listeners_start(void)
{
    names[false] = PyUnicode_FromString("exit");
    names[true] = names[false] ? PyUnicode_FromString("enter") : NULL;
    return names[true] ? 0 : -1;
}
