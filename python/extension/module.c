/* The module itself. _core.pyi describes it to Python. */
#include "python/extension/core.h"

#include "python/extension/gpu.h"
#include "python/extension/tracing.h"
#include "runtime/base/job.h"

static PyObject *job(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    struct sp_job found;
    sp_job_detect(&found);
    return Py_BuildValue("sN", found.key, PyBool_FromLong(found.local_size < found.size));
}

static PyObject *is_launched(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(sp_is_launched());
}

static PyObject *job_rank(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    struct sp_job found;
    sp_job_detect(&found);
    return Py_BuildValue("ii", found.rank, found.size);
}

static PyObject *join_tags(PyObject *Py_UNUSED(module), PyObject *tags)
{
    PyObject *parsed = sp_py_parse_tags(tags);
    PyObject *joined = parsed ? sp_py_join_tags(parsed) : NULL;
    Py_XDECREF(parsed);
    return joined;
}

static PyObject *set_opt_in_tags(PyObject *Py_UNUSED(module), PyObject *tags)
{
    const char *text = PyBytes_AsString(tags);
    if (!text)
        return NULL;
    sp_set_opt_in_tags(text);
    Py_RETURN_NONE;
}

static PyObject *warn(PyObject *Py_UNUSED(module), PyObject *text)
{
    PyObject *bytes = sp_py_encode(text);
    if (!bytes)
        return NULL;
    sp_warn("%s", PyBytes_AS_STRING(bytes));
    Py_DECREF(bytes);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"count_line", sp_py_count_line, METH_VARARGS, NULL},
    {"is_launched", is_launched, METH_NOARGS, NULL},
    {"evaluate", sp_py_evaluate, METH_VARARGS, NULL},
    {"job", job, METH_NOARGS, NULL},
    {"job_rank", job_rank, METH_NOARGS, NULL},
    {"join_tags", join_tags, METH_O, NULL},
    {"switch", sp_py_switch, METH_VARARGS, NULL},
    {"open_journals", sp_py_open_journals, METH_VARARGS, NULL},
    {"read_rank", sp_py_read_rank, METH_VARARGS, NULL},
    {"report", sp_py_report, METH_VARARGS, NULL},
    {"set_opt_in_tags", set_opt_in_tags, METH_O, NULL},
    {"warn", warn, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "scope_profiler._core",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__core(void)
{
    if (sp_py_region_prepare() < 0 || sp_py_steps_prepare() < 0 || sp_py_tasks_prepare() < 0)
        return NULL;
    if (sp_py_steering_prepare() < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddType(module, &sp_py_recorder_type) < 0 ||
                   PyModule_AddType(module, &sp_py_region_type) < 0 ||
                   PyModule_AddType(module, &sp_py_function_type) < 0 ||
                   sp_py_task_hooks_add(module) < 0 || sp_py_gpu_prepare(module) < 0 ||
                   sp_py_lines_prepare() < 0 || sp_py_tracing_prepare(module) < 0 ||
                   PyModule_AddStringConstant(module, "PACKAGE_TO_BIN", SP_PACKAGE_TO_BIN) < 0 ||
                   PyModule_AddObjectRef(module, "CAN_RECORD", Py_True) < 0 ||
                   PyModule_AddIntConstant(module, "MAX_ANNOTATION", SP_MAX_ANNOTATION) < 0 ||
                   PyModule_AddStringConstant(module, "VERSION", PACKAGE_VERSION) < 0))
        Py_CLEAR(module);
    return module;
}
