/* The module itself. _core.pyi describes it to Python. */
#include "python/extension/cpython.h"

#include "python/extension/additions.h"
#include "python/extension/generator_proxy.h"
#include "python/extension/gpu.h"
#include "python/extension/listeners.h"
#include "python/extension/region.h"
#include "python/extension/text.h"
#include "python/extension/trace_calls.h"
#include "runtime/base/job.h"
#include "runtime/base/secrets.h"
#include "runtime/modules/descriptions.h"

static PyObject *job(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    struct sp_job found;
    sp_job_detect(&found);
    return Py_BuildValue("sN", found.key, PyBool_FromLong(found.local_size < found.size));
}

static PyObject *is_launched(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(sp_library.is_launched());
}

static PyObject *job_rank(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    struct sp_job found;
    sp_job_detect(&found);
    return Py_BuildValue("ii", found.rank, found.size);
}

static PyObject *module_options(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    PyObject *options = PyList_New(0);
    for (int i = 0; options && sp_module_descriptions[i / SP_OPTIONS_PER_MODULE]; i++) {
        const struct sp_option *option =
            &sp_module_descriptions[i / SP_OPTIONS_PER_MODULE]->options[i % SP_OPTIONS_PER_MODULE];
        if (option->name)
            sp_py_append(&options, Py_BuildValue("sNs", option->name,
                                                 PyBool_FromLong(option->kind == SP_OPTION_FLAG),
                                                 option->help));
    }
    return options;
}

static PyObject *join_tags(PyObject *Py_UNUSED(module), PyObject *tags)
{
    SP_PY_OWNED PyObject *parsed = sp_py_parse_tags(tags);
    return parsed ? sp_py_join_tags(parsed) : NULL;
}

static PyObject *set_opt_in_tags(PyObject *Py_UNUSED(module), PyObject *tags)
{
    const char *text = PyBytes_AsString(tags);
    if (!text)
        return NULL;
    sp_library.set_opt_in_tags(text);
    Py_RETURN_NONE;
}

static PyObject *warn(PyObject *Py_UNUSED(module), PyObject *text)
{
    SP_PY_OWNED PyObject *bytes = sp_py_encode(text);
    if (!bytes)
        return NULL;
    sp_warn("%s", PyBytes_AS_STRING(bytes));
    Py_RETURN_NONE;
}

static PyObject *without_secrets(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *previous;
    const char *word;
    int flag;
    if (!PyArg_ParseTuple(arguments, "yyi", &previous, &word, &flag))
        return NULL;
    char *shown = sp_without_secrets(previous, word, &flag);
    PyObject *result = shown ? Py_BuildValue("yi", shown, flag) : PyErr_NoMemory();
    free(shown);
    return result;
}

/* In C, so that the program's own profilers and debuggers see nothing of it. */
static PyObject *find_spec(PyObject *prefix_and_action, PyObject *arguments,
                           PyObject *Py_UNUSED(keywords))
{
    PyObject *name = PyTuple_GET_SIZE(arguments) > 0 ? PyTuple_GET_ITEM(arguments, 0) : Py_None;
    PyObject *prefix = PyTuple_GET_ITEM(prefix_and_action, 0);
    if (PyUnicode_Check(name) && PyUnicode_Tailmatch(name, prefix, 0, PY_SSIZE_T_MAX, -1) == 1)
        return PyObject_CallNoArgs(PyTuple_GET_ITEM(prefix_and_action, 1));
    Py_RETURN_NONE;
}

static PyObject *import_watcher(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    static PyMethodDef method = {"find_spec", SP_PY_METHOD(find_spec), METH_VARARGS | METH_KEYWORDS,
                                 NULL};
    PyObject *prefix;
    PyObject *action;
    if (!PyArg_ParseTuple(arguments, "UO", &prefix, &action))
        return NULL;
    return PyCFunction_New(&method, arguments);
}

static PyMethodDef functions[] = {
    {"import_watcher", import_watcher, METH_VARARGS, NULL},
    {"is_launched", is_launched, METH_NOARGS, NULL},
    {"job", job, METH_NOARGS, NULL},
    {"job_rank", job_rank, METH_NOARGS, NULL},
    {"join_tags", join_tags, METH_O, NULL},
    {"module_options", module_options, METH_NOARGS, NULL},
    {"set_opt_in_tags", set_opt_in_tags, METH_O, NULL},
    {"warn", warn, METH_O, NULL},
    {"without_secrets", without_secrets, METH_VARARGS, NULL},
    {0},
};

/* The types are static, and all interpreters that share the GIL share them and the files' state. A
 * program that embeds Python may finalize it and begin again, and that state then starts afresh. */
static bool has_started;

static void stop(void)
{
    has_started = false;
}

static int start(void)
{
    sp_py_forget_types();
    sp_py_calls_start();
    sp_py_task_hooks_start();
    if (sp_py_generator_proxy_prepare() < 0 || sp_py_region_start() < 0 ||
        sp_py_tasks_start() < 0 || sp_py_listeners_start() < 0 || sp_py_tracing_start() < 0 ||
        sp_py_gpu_start() < 0)
        return -1;
    Py_AtExit(stop);
    has_started = true;
    return 0;
}

static int add_contents(PyObject *module)
{
    PyTypeObject *const types[] = {&sp_py_recorder_type,
                                   &sp_py_region_type,
                                   &sp_py_function_type,
                                   &sp_py_task_hook_type,
                                   &sp_py_filter_type,
                                   &sp_py_block_type,
                                   NULL};
    PyMethodDef *const tables[] = {functions,
                                   sp_py_formula_functions,
                                   sp_py_journal_functions,
                                   sp_py_line_functions,
                                   sp_py_spawning_functions,
                                   sp_py_task_functions,
                                   NULL};
    bool has_failed = (!has_started && start() < 0) || sp_py_tasks_adopt() < 0 ||
                      sp_py_gpu_add(module) < 0 ||
                      PyModule_AddStringConstant(module, "PACKAGE_TO_BIN", SP_PACKAGE_TO_BIN) < 0 ||
                      PyModule_AddObjectRef(module, "CAN_RECORD", Py_True) < 0 ||
                      PyModule_AddIntConstant(module, "MAX_ANNOTATION", SP_MAX_ANNOTATION) < 0 ||
                      PyModule_AddStringConstant(module, "VERSION", PACKAGE_VERSION) < 0;
    for (int i = 0; types[i] && !has_failed; i++)
        has_failed = sp_py_ready(types[i]) < 0 || PyModule_AddType(module, types[i]) < 0;
    for (int i = 0; tables[i] && !has_failed; i++)
        has_failed = PyModule_AddFunctions(module, tables[i]) < 0;
    return has_failed ? -1 : 0;
}

/* With a library of another build, the module gets the contents of _core.py and records nothing. */
static int fill_module(PyObject *module)
{
    if (sp_library_link())
        return add_contents(module);
    struct sp_error cause;
    sp_library_explain(&cause);
    SP_PY_OWNED PyObject *filler = PyImport_ImportModule("scope_profiler.base.no_extension");
    SP_PY_OWNED PyObject *done =
        filler ? PyObject_CallMethod(filler, "disable", "Oy", module, cause.text) : NULL;
    return done ? 0 : -1;
}

/* With a slot, Python refuses an interpreter that has a GIL of its own before any of this runs. */
static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "scope_profiler._core",
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, fill_module}, {0}},
};

PyMODINIT_FUNC PyInit__core(void)
{
    return PyModuleDef_Init(&definition);
}
