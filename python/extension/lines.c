/* Hands what line_profiler has measured, and what a mode could not measure, to the runtime. */
#include "python/extension/additions.h"

#include "python/extension/recorder.h"
#include "python/extension/region.h"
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

static PyObject *call_in_python(const char *name, PyObject *region, PyObject *args,
                                PyObject *keywords)
{
    PyObject *module = PyImport_ImportModule("scope_profiler.recording.lines");
    PyObject *function = module ? PyObject_GetAttrString(module, name) : NULL;
    PyObject *method = function ? PyMethod_New(function, region) : NULL;
    PyObject *result = method ? PyObject_Call(method, args, keywords) : NULL;
    Py_XDECREF(method);
    Py_XDECREF(function);
    Py_XDECREF(module);
    return result;
}

static PyObject *get_stats(PyObject *region, PyObject *args, PyObject *keywords)
{
    return call_in_python("get_stats", region, args, keywords);
}

static PyObject *print_stats(PyObject *region, PyObject *args, PyObject *keywords)
{
    return call_in_python("print_stats", region, args, keywords);
}

static PyObject *would_record(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    const struct sp_py_region *region = (struct sp_py_region *)self;
    return PyBool_FromLong(sp_library.run_would_record(region->recorder->run, region->id));
}

int sp_py_lines_add(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"_would_record", would_record, METH_NOARGS, NULL},
        {"get_stats", SP_PY_METHOD(get_stats), METH_VARARGS | METH_KEYWORDS,
         "The region's line timings so far, as line_profiler's LineStats."},
        {"print_stats", SP_PY_METHOD(print_stats), METH_VARARGS | METH_KEYWORDS,
         "Prints them. The arguments are those of LineProfiler.print_stats()."},
        {0},
    };
    static PyMethodDef functions[] = {
        {"count_line", count_line, METH_VARARGS, NULL},
        {"report", report, METH_VARARGS, NULL},
        {0},
    };
    return sp_py_add_methods(&sp_py_region_type, methods) < 0
               ? -1
               : PyModule_AddFunctions(module, functions);
}
