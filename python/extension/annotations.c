#include "python/extension/annotations.h"

#include "python/extension/exceptions.h"

static void apply(const struct sp_py_recorder *recorder, PyObject *annotation)
{
    PyObject *json = annotation && annotation != Py_None ? PyTuple_GET_ITEM(annotation, 0) : NULL;
    sp_py_follow_tasks();
    sp_library.annotate(sp_py_named(recorder), json ? PyBytes_AS_STRING(json) : NULL,
                        json ? (uint64_t)PyObject_Hash(json) : 0);
}

void sp_py_annotation_apply(struct sp_py_recorder *recorder)
{
    PyObject *annotation = NULL;
    PyContextVar_Get(recorder->annotation, NULL, &annotation); /* fails only for another type */
    apply(recorder, annotation);
    Py_XDECREF(annotation);
}

PyObject *sp_py_annotation_swap(struct sp_py_recorder *recorder, PyObject *annotation)
{
    PyObject *previous = NULL;
    struct sp_py_exception exception = sp_py_put_aside();
    if (!recorder->annotation)
        recorder->annotation = PyContextVar_New("scope_profiler.metadata", Py_None);
    if (recorder->annotation && PyContextVar_Get(recorder->annotation, NULL, &previous) == 0) {
        recorder->must_notify = true;
        Py_XDECREF(PyContextVar_Set(recorder->annotation, annotation));
        apply(recorder, annotation);
    }
    Py_DECREF(annotation);
    sp_py_put_back(exception);
    return previous ? previous : Py_NewRef(Py_None);
}

void sp_py_annotate_outcome(const struct sp_py_function *function, bool has_failed)
{
    char json[256] = "{\"status\":\"ok\"}";
    if (has_failed) {
        const char *name = ((PyTypeObject *)PyErr_Occurred())->tp_name;
        name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
        char plain[200];
        snprintf(plain, sizeof plain, "%s", name);
        for (char *c = plain; *c; c++) /* type() takes any name */
            if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\')
                *c = '?';
        snprintf(json, sizeof json, "{\"status\":\"error\",\"exception\":\"%s\"}", plain);
    }
    sp_py_follow_tasks();
    sp_library.annotate_call(sp_py_named(function->region->recorder), function->region->id, json);
}
