/* Hears of Python's calls through sys.monitoring. */
#include "python/extension/trace_calls.h"

#if SP_PY_HAS_MONITORING

/* Subscribing makes Python instrument its code anew, which costs about as much as this many idle
 * events, and it can be done only a few million times. */
enum { PATIENCE = 2000 };

/* The ids that Python keeps for no kind of tool, so that cProfile and line_profiler still work. */
enum { FIRST_TOOL = 3, LAST_TOOL = 4 };

static PyObject *disable; /* static in CPython */
static int tool = -1;
static int idle_events;

/* Code that this filter rejects stops reporting. NULL while different filters are in use. */
static const struct sp_py_filter *sole_filter;
static bool has_disabled;

/* Borrowed. If it is NULL, calling its methods raises an exception. */
static PyObject *monitoring(void)
{
    return PySys_GetObject("monitoring");
}

static int check(PyObject *result)
{
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static PyObject *ignore_event(void)
{
    if (!sp_py_tracing.tracing_blocks && ++idle_events > PATIENCE)
        sp_py_calls_unsubscribe(false);
    Py_RETURN_NONE;
}

/* Python would call a built-in function through two more layers. */
struct callback {
    PyObject ob_base;
    vectorcallfunc call;
    bool can_disable;
    const char *event;
};

static inline PyObject *answer(const PyObject *callback, const struct sp_py_block *block,
                               int decision)
{
    if (SP_LIKELY(decision >= SP_PY_UNDECIDED))
        return Py_None; /* immortal */
    if (decision == SP_PY_FAILED)
        return NULL;
    if (!((const struct callback *)callback)->can_disable || block->filter != sole_filter)
        return Py_None;
    has_disabled = true;
    return Py_NewRef(disable);
}

static inline bool has_code(PyObject *const *args, size_t count)
{
    return PyVectorcall_NARGS(count) > 0 && PyCode_Check(args[0]);
}

static PyObject *on_begin(PyObject *self, PyObject *const *args, size_t count,
                          PyObject *Py_UNUSED(keywords))
{
    const struct sp_py_block *block = sp_py_tracing_block(NULL);
    return block && has_code(args, count) ? answer(self, block, sp_py_trace_begin(block, args[0]))
                                          : ignore_event();
}

static PyObject *on_end(PyObject *self, PyObject *const *args, size_t count,
                        PyObject *Py_UNUSED(keywords))
{
    const struct sp_py_block *block = sp_py_tracing_block(NULL);
    return block && has_code(args, count) ? answer(self, block, sp_py_trace_end(block, args[0]))
                                          : ignore_event();
}

static PyTypeObject callback_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.TraceCallback",
    .tp_basicsize = sizeof(struct callback),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(struct callback, call),
};

/* Static, since Python holds no reference to one that it calls, and that one may unsubscribe. */
static struct callback callbacks[] = {
    {PyObject_HEAD_INIT(&callback_type) on_begin, true, "PY_START"},
    {PyObject_HEAD_INIT(&callback_type) on_begin, true, "PY_RESUME"},
    {PyObject_HEAD_INIT(&callback_type) on_begin, false, "PY_THROW"},
    {PyObject_HEAD_INIT(&callback_type) on_end, true, "PY_RETURN"},
    {PyObject_HEAD_INIT(&callback_type) on_end, true, "PY_YIELD"},
    {PyObject_HEAD_INIT(&callback_type) on_end, false, "PY_UNWIND"},
};

/* Registers them all, or with `false` none. Returns the bits of their events, or -1. */
static long register_callbacks(bool are_wanted)
{
    SP_PY_OWNED PyObject *names =
        PyObject_CallMethod(monitoring(), "__getattribute__", "s", "events");
    long all = names ? 0 : -1;
    for (size_t i = 0; all >= 0 && i < sizeof callbacks / sizeof *callbacks; i++) {
        PyObject *callback = are_wanted ? (PyObject *)&callbacks[i] : Py_None;
        SP_PY_OWNED PyObject *bit = sp_py_attribute(names, callbacks[i].event);
        bool is_set = bit && check(PyObject_CallMethod(monitoring(), "register_callback", "iOO",
                                                       tool, bit, callback)) == 0;
        all = is_set ? all | PyLong_AsLong(bit) : -1;
    }
    return all;
}

static int take_tool(void)
{
    for (int id = FIRST_TOOL; id <= LAST_TOOL; id++) {
        if (check(PyObject_CallMethod(monitoring(), "use_tool_id", "is", id, "scope-profiler")) ==
            0)
            return tool = id;
        PyErr_Clear();
    }
    PyErr_SetString(PyExc_RuntimeError, "other tools have taken the ids of sys.monitoring");
    return -1;
}

static int start_events(void)
{
    if (take_tool() < 0)
        return -1;
    long all = register_callbacks(true);
    if (all >= 0 && check(PyObject_CallMethod(monitoring(), "set_events", "il", tool, all)) == 0)
        return 0;
    PyObject *error = PyErr_GetRaisedException();
    sp_py_calls_unsubscribe(false);
    PyErr_SetRaisedException(error);
    return -1;
}

/* It would last for another filter, and for the next tool that takes our id. */
static int undo_disabling(void)
{
    if (has_disabled && check(PyObject_CallMethod(monitoring(), "restart_events", NULL)) < 0)
        return -1;
    has_disabled = false;
    return 0;
}

void sp_py_calls_start(void)
{
    disable = NULL;
    tool = -1;
    sole_filter = NULL;
    has_disabled = false;
}

int sp_py_calls_subscribe(const struct sp_py_filter *filter)
{
    if (!disable) {
        if (sp_py_ready(&callback_type) < 0 ||
            !(disable = PyObject_CallMethod(monitoring(), "__getattribute__", "s", "DISABLE")))
            return -1;
    }
    if (filter != sole_filter) {
        if (undo_disabling() < 0)
            return -1;
        sole_filter = sp_py_tracing.tracing_blocks ? NULL : filter;
    }
    idle_events = 0;
    return tool < 0 ? start_events() : 0;
}

/* free_tool_id() would leave the events and the callbacks to the next tool that takes our id. */
const char *sp_py_calls_unsubscribe(bool soon_again)
{
    if (soon_again || tool < 0)
        return NULL;
    if (check(PyObject_CallMethod(monitoring(), "set_events", "ii", tool, 0)) < 0 ||
        register_callbacks(false) < 0 ||
        check(PyObject_CallMethod(monitoring(), "free_tool_id", "i", tool)) < 0 ||
        undo_disabling() < 0)
        PyErr_Clear();
    tool = -1;
    return NULL;
}

#endif
