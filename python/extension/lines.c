/* Hands what line_profiler has measured, and what a mode could not measure, to the runtime. */
#include "python/extension/additions.h"

#include "python/extension/objects.h"
#include "python/extension/text.h"
#include "runtime/internal/link.h"

static PyObject *count_line(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    enum { REGION, FILE_NAME, FUNCTION, TEXT, TEXTS };
    struct sp_py_recorder *recorder;
    PyObject *texts[TEXTS];
    struct sp_source_line line;
    long long hits;
    long long time_ns;
    if (!PyArg_ParseTuple(arguments, "O!UUiUiULL", &sp_py_recorder_type, &recorder, &texts[REGION],
                          &texts[FILE_NAME], &line.first_line, &texts[FUNCTION], &line.line,
                          &texts[TEXT], &hits, &time_ns))
        return NULL;
    const char **fields[TEXTS] = {&line.region, &line.file, &line.function, &line.text};
    int count = 0;
    for (; count < TEXTS; count++) {
        texts[count] = (count == FILE_NAME ? sp_py_encode_path : sp_py_encode)(texts[count]);
        if (!texts[count])
            break;
        *fields[count] = PyBytes_AS_STRING(texts[count]);
    }
    if (count == TEXTS)
        sp_library.run_count_line(recorder->run, &line, hits, time_ns);
    for (int i = 0; i < count; i++)
        Py_DECREF(texts[i]);
    return count == TEXTS ? Py_NewRef(Py_None) : NULL;
}

static PyObject *report(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct sp_py_recorder *recorder;
    PyObject *text;
    if (!PyArg_ParseTuple(arguments, "O!U", &sp_py_recorder_type, &recorder, &text) ||
        !(text = sp_py_encode(text)))
        return NULL;
    /* The launcher warns once for all ranks. */
    if (!recorder->is_default || !sp_library.launcher_report(PyBytes_AS_STRING(text)))
        sp_library.run_report(recorder->run, PyBytes_AS_STRING(text));
    Py_DECREF(text);
    Py_RETURN_NONE;
}

PyMethodDef sp_py_line_functions[] = {
    {"count_line", count_line, METH_VARARGS, NULL},
    {"report", report, METH_VARARGS, NULL},
    {0},
};
