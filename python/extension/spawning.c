/* Tells recording/workers.py of each program that is about to be started.
 *
 * An audit hook would slow id(), and with it deepcopy() by a quarter. So four built-in functions
 * are called through us. They stay the same objects, for those who have imported or will pickle
 * them, and keep their bodies, from which their hashes are made. */
#include "python/extension/additions.h"

#include "python/extension/exceptions.h"

enum { AUDIT, SYSTEM, SPAWN, SPAWNP, FUNCTION_COUNT };

static struct watched {
    PyMethodDef definition; /* first, so that it leads to the rest */
    vectorcallfunc call;
} watched[FUNCTION_COUNT];

static void tell(PyObject *program, PyObject *arguments, PyObject *variables)
{
    PyObject *module =
        PyDict_GetItemString(PyImport_GetModuleDict(), "scope_profiler.recording.workers");
    if (module)
        Py_XDECREF(
            PyObject_CallMethod(module, "before_spawn", "OOO", program, arguments, variables));
    sp_py_drop_exception();
}

static PyObject *tell_and_call(PyObject *function, PyObject *const *args, size_t flagged_count,
                               PyObject *keywords)
{
    const struct watched *self = (struct watched *)((PyCFunctionObject *)function)->m_ml;
    Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    if (self == &watched[AUDIT]) {
        /* subprocess calls sys.audit("subprocess.Popen", executable, args, cwd, env). */
        if (count == 5 && PyUnicode_Check(args[0]) &&
            PyUnicode_CompareWithASCIIString(args[0], "subprocess.Popen") == 0)
            tell(args[1], args[2], args[4]);
    } else if (count == 3) { /* posix_spawn(path, argv, env) */
        tell(args[0], args[1], args[2]);
    } else if (count > 0 || (keywords && PyTuple_GET_SIZE(keywords) > 0)) { /* system(command) */
        tell(args[0], Py_None, Py_None);
    }
    return self->call(function, args, flagged_count, keywords);
}

static PyObject *watch_spawns(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    static const char *const names[FUNCTION_COUNT] = {
        [AUDIT] = "audit", [SYSTEM] = "system", [SPAWN] = "posix_spawn", [SPAWNP] = "posix_spawnp"};
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        PyObject *owner = PyImport_AddModule(i == AUDIT ? "sys" : "posix");
        if (!owner)
            return NULL;
        PyObject *found = PyDict_GetItemString(PyModule_GetDict(owner), names[i]);
        PyCFunctionObject *function =
            found && PyCFunction_CheckExact(found) ? (PyCFunctionObject *)found : NULL;
        if (!function || !function->vectorcall || function->vectorcall == tell_and_call ||
            strcmp(function->m_ml->ml_name, names[i]) != 0)
            continue;
        watched[i] = (struct watched){*function->m_ml, function->vectorcall};
        /* It means nothing for a function, but keeps a hot loop from calling the body directly. */
        watched[i].definition.ml_flags |= METH_COEXIST;
        function->m_ml = &watched[i].definition;
        function->vectorcall = tell_and_call;
    }
    Py_RETURN_NONE;
}

PyMethodDef sp_py_spawning_functions[] = {
    {"watch_spawns", watch_spawns, METH_NOARGS, NULL},
    {0},
};
