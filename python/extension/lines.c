/* Hands what line_profiler has measured, and what a mode could not measure, to the runtime. */
#include "python/extension/core.h"

#include "runtime/tracing.h"

static int encode(PyObject *text, PyObject **bytes)
{
    if (!text) { /* a later argument is wrong */
        Py_CLEAR(*bytes);
        return 0;
    }
    return (*bytes = sp_py_encode(text)) ? Py_CLEANUP_SUPPORTED : 0;
}

PyObject *sp_py_count_line(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    enum { REGION, FILE_NAME, FUNCTION, TEXT, TEXTS };
    struct sp_py_recorder *recorder;
    PyObject *texts[TEXTS];
    struct sp_source_line line;
    long long hits;
    long long time_ns;
    if (!PyArg_ParseTuple(arguments, "O!O&O&iO&iO&LL", &sp_py_recorder_type, &recorder, encode,
                          &texts[REGION], encode, &texts[FILE_NAME], &line.first_line, encode,
                          &texts[FUNCTION], &line.line, encode, &texts[TEXT], &hits, &time_ns))
        return NULL;
    line.region = PyBytes_AS_STRING(texts[REGION]);
    line.file = PyBytes_AS_STRING(texts[FILE_NAME]);
    line.function = PyBytes_AS_STRING(texts[FUNCTION]);
    line.text = PyBytes_AS_STRING(texts[TEXT]);
    sp_run_count_line(recorder->run, &line, hits, time_ns);
    for (int i = 0; i < TEXTS; i++)
        Py_DECREF(texts[i]);
    Py_RETURN_NONE;
}

PyObject *sp_py_report(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct sp_py_recorder *recorder;
    PyObject *text;
    if (!PyArg_ParseTuple(arguments, "O!O&", &sp_py_recorder_type, &recorder, encode, &text))
        return NULL;
    sp_run_report(recorder->run, PyBytes_AS_STRING(text));
    Py_DECREF(text);
    Py_RETURN_NONE;
}

static PyObject *call_in_python(const char *name, PyObject *region, PyObject *args,
                                PyObject *keywords)
{
    PyObject *module = PyImport_ImportModule("scope_profiler._lines");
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
    return PyBool_FromLong(sp_run_would_record(region->recorder->run, region->id));
}

int sp_py_lines_prepare(void)
{
    static PyMethodDef methods[] = {
        {"_would_record", would_record, METH_NOARGS, NULL},
        {"get_stats", SP_PY_METHOD(get_stats), METH_VARARGS | METH_KEYWORDS,
         "The region's line timings so far, as line_profiler's LineStats."},
        {"print_stats", SP_PY_METHOD(print_stats), METH_VARARGS | METH_KEYWORDS,
         "Prints them. The arguments are those of LineProfiler.print_stats()."},
    };
    int status = 0;
    for (size_t i = 0; status == 0 && i < sizeof methods / sizeof *methods; i++) {
        PyObject *method = PyDescr_NewMethod(&sp_py_region_type, &methods[i]);
        status = method
                     ? PyDict_SetItemString(sp_py_region_type.tp_dict, methods[i].ml_name, method)
                     : -1;
        Py_XDECREF(method);
    }
    PyType_Modified(&sp_py_region_type);
    return status;
}
