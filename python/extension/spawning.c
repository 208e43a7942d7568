/* Tells _workers.py of each program that is about to be started.
 *
 * An audit hook would slow id(), and with it deepcopy() by a quarter. So four built-in functions
 * get another body. They stay the same objects, for those who have imported or will pickle them. */
#include "python/extension/parts.h"

#include "python/extension/exceptions.h"

typedef PyObject *fast_function(PyObject *module, PyObject *const *args, Py_ssize_t count);
typedef PyObject *keyword_function(PyObject *module, PyObject *const *args, Py_ssize_t count,
                                   PyObject *keywords);

enum { AUDIT, SYSTEM, SPAWN, SPAWNP, FUNCTION_COUNT };

static void (*originals[FUNCTION_COUNT])(void);

static void tell(PyObject *program, PyObject *variables)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "scope_profiler._workers");
    if (module)
        Py_XDECREF(PyObject_CallMethod(module, "before_spawn", "OO", program, variables));
    sp_py_drop_exception();
}

/* subprocess calls sys.audit("subprocess.Popen", executable, args, cwd, env). */
static PyObject *audit(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
    if (count == 5 && PyUnicode_Check(args[0]) &&
        PyUnicode_CompareWithASCIIString(args[0], "subprocess.Popen") == 0)
        tell(args[1], args[4]);
    return ((fast_function *)originals[AUDIT])(module, args, count);
}

/* system(command), or posix_spawn(path, argv, env). */
#define SPAWNER(name, index)                                                                       \
    static PyObject *name(PyObject *module, PyObject *const *args, Py_ssize_t count,               \
                          PyObject *keywords)                                                      \
    {                                                                                              \
        if (count > 0 || (keywords && PyTuple_GET_SIZE(keywords) > 0))                             \
            tell(args[0], count == 3 ? args[2] : Py_None);                                         \
        return ((keyword_function *)originals[index])(module, args, count, keywords);              \
    }

SPAWNER(run_shell, SYSTEM)
SPAWNER(spawn, SPAWN)
SPAWNER(search_and_spawn, SPAWNP)

static PyObject *watch_spawns(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    static PyMethodDef ours[FUNCTION_COUNT] = {
        [AUDIT] = {"audit", SP_PY_METHOD(audit), METH_FASTCALL, NULL},
        [SYSTEM] = {"system", SP_PY_METHOD(run_shell), METH_FASTCALL | METH_KEYWORDS, NULL},
        [SPAWN] = {"posix_spawn", SP_PY_METHOD(spawn), METH_FASTCALL | METH_KEYWORDS, NULL},
        [SPAWNP] = {"posix_spawnp", SP_PY_METHOD(search_and_spawn), METH_FASTCALL | METH_KEYWORDS,
                    NULL},
    };
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        PyObject *owner = PyImport_AddModule(i == AUDIT ? "sys" : "posix");
        if (!owner)
            return NULL;
        PyObject *found = PyDict_GetItemString(PyModule_GetDict(owner), ours[i].ml_name);
        PyCFunctionObject *function =
            found && PyCFunction_Check(found) ? (PyCFunctionObject *)found : NULL;
        if (!function || function->m_ml == &ours[i] || function->m_ml->ml_flags != ours[i].ml_flags)
            continue;
        originals[i] = (void (*)(void))function->m_ml->ml_meth;
        ours[i].ml_doc = function->m_ml->ml_doc;
        function->m_ml = &ours[i];
    }
    Py_RETURN_NONE;
}

int sp_py_spawning_add(PyObject *module)
{
    static PyMethodDef functions[] = {{"watch_spawns", watch_spawns, METH_NOARGS, NULL}, {0}};
    return PyModule_AddFunctions(module, functions);
}
