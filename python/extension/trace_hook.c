/* Hears of Python's calls through each thread's profile hook, and passes them on to the hook that
 * was there before, such as cProfile's. */
#include "python/extension/trace_calls.h"

#if !SP_PY_HAS_MONITORING

#include <frameobject.h>

#if PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#define CODE_OF(frame) ((PyObject *)(frame)->f_frame->f_code)
#else
#define CODE_OF(frame) ((PyObject *)(frame)->f_code)
#endif

/* What sys.getprofile() returns. */
struct hook {
    PyObject ob_base;
    Py_tracefunc earlier;     /* or NULL */
    PyObject *earlier_object; /* or NULL */
    PyThreadState *thread;    /* whose C function it is the argument of */
};

static PyTypeObject hook_type;
static PyObject *threading;  /* the module's dict, while subscribed */
static struct hook *starter; /* what new threads get, while subscribed */

static SP_INLINE int record(const PyThreadState *thread, PyFrameObject *frame, int what)
{
    const struct sp_py_block *block =
        what == PyTrace_CALL || what == PyTrace_RETURN ? sp_py_tracing_block(thread) : NULL;
    if (block && what == PyTrace_CALL)
        return sp_py_trace_begin(block, CODE_OF(frame)) == SP_PY_FAILED ? -1 : 0;
    if (block)
        sp_py_trace_end(block, CODE_OF(frame));
    return 0;
}

static int on_event(PyObject *object, PyFrameObject *frame, int what, PyObject *argument)
{
    const struct hook *hook = (struct hook *)object;
    const PyThreadState *thread = hook->thread;
    if (SP_UNLIKELY(hook->earlier != NULL) &&
        hook->earlier(hook->earlier_object, frame, what, argument) < 0)
        return -1;
    return record(thread, frame, what);
}

static struct hook *create_hook(Py_tracefunc earlier, PyObject *earlier_object)
{
    struct hook *hook = PyObject_New(struct hook, &hook_type);
    if (hook) {
        hook->earlier = earlier;
        hook->earlier_object = Py_XNewRef(earlier_object);
    }
    return hook;
}

/* Its hook has no object, or in earlier releases one of its own. */
static bool has_memray(const PyThreadState *thread)
{
    const PyObject *object = thread->c_profileobj;
    return thread->c_profilefunc &&
           (!object || strncmp(object->ob_type->tp_name, "memray.", 7) == 0);
}

static bool is_hooked(const PyThreadState *thread)
{
    return thread->c_profilefunc == on_event || thread->c_tracefunc == on_event;
}

/* _PyEval_SetProfile() would first run audit hooks, during which `thread` may be freed. */
static void set_hook(PyThreadState *thread, bool is_trace_hook, Py_tracefunc function,
                     PyObject *object)
{
    PyObject **place = is_trace_hook ? &thread->c_traceobj : &thread->c_profileobj;
    PyObject *replaced = *place;
    *place = Py_XNewRef(object);
    *(is_trace_hook ? &thread->c_tracefunc : &thread->c_profilefunc) = function;
#if PY_VERSION_HEX >= 0x030B0000
    PyThreadState_EnterTracing(thread);
    PyThreadState_LeaveTracing(thread); /* looks at the hooks anew */
#else
    thread->cframe->use_tracing = thread->c_tracefunc || thread->c_profilefunc;
#endif
    Py_XDECREF(replaced);
}

/* Memray keeps no stacks unless the profile hook is its own, so the slower trace hook serves. */
static int hook_thread(PyThreadState *thread)
{
    if (is_hooked(thread))
        return 0;
    bool is_trace_hook = has_memray(thread);
    struct hook *hook = is_trace_hook ? create_hook(thread->c_tracefunc, thread->c_traceobj)
                                      : create_hook(thread->c_profilefunc, thread->c_profileobj);
    if (!hook)
        return -1;
    hook->thread = thread;
    set_hook(thread, is_trace_hook, on_event, (PyObject *)hook);
    Py_DECREF(hook);
    return 0;
}

static int restore(PyThreadState *thread, struct hook *hook, PyObject *event)
{
    if (hook->earlier || !hook->earlier_object) {
        set_hook(thread, thread->c_traceobj == (PyObject *)hook, hook->earlier,
                 hook->earlier_object);
        return 0;
    }
    /* It is what threading would have given the thread. */
    SP_PY_OWNED PyObject *result =
        PyObject_CallOneArg(PySys_GetObject("setprofile"), hook->earlier_object);
    if (result && event)
        Py_SETREF(result, PyObject_CallObject(hook->earlier_object, event));
    return result ? 0 : -1;
}

/* The first event after sys.setprofile(hook), with which the C function takes over. */
static PyObject *hook_call(PyObject *self, PyObject *event, PyObject *Py_UNUSED(keywords))
{
    PyObject *frame;
    const char *what;
    PyObject *argument;
    if (!PyArg_ParseTuple(event, "O!sO", &PyFrame_Type, &frame, &what, &argument))
        return NULL;
    PyThreadState *thread = PyThreadState_Get();
    /* A hook of the program's passes on what on_event() has passed to it. */
    if (is_hooked(thread) && thread->c_profileobj != self && thread->c_traceobj != self)
        Py_RETURN_NONE;
    Py_INCREF(self);
    int status = thread->c_profileobj == self || thread->c_traceobj == self
                     ? restore(thread, (struct hook *)self, event)
                     : 0;
    Py_DECREF(self);
    int kind = strcmp(what, "call") == 0     ? PyTrace_CALL
               : strcmp(what, "return") == 0 ? PyTrace_RETURN
                                             : PyTrace_C_CALL;
    if (status < 0 || (starter && hook_thread(thread) < 0) ||
        record(thread, (PyFrameObject *)frame, kind) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static void hook_dealloc(PyObject *self)
{
    Py_XDECREF(((struct hook *)self)->earlier_object);
    PyObject_Free(self);
}

static PyTypeObject hook_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.TraceHook",
    .tp_basicsize = sizeof(struct hook),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_call = hook_call,
    .tp_dealloc = hook_dealloc,
};

/* What threading.setprofile() sets. Calling that would let another thread run in between. */
#define NEW_THREADS_HOOK "_profile_hook"

static int find_threading(void)
{
    SP_PY_OWNED PyObject *module =
        sp_py_ready(&hook_type) < 0 ? NULL : PyImport_ImportModule("threading");
    if (!module)
        return -1;
    Py_XSETREF(threading, Py_NewRef(PyModule_GetDict(module)));
    return 0;
}

static PyThreadState *first_thread(void)
{
    return PyInterpreterState_ThreadHead(PyInterpreterState_Get());
}

void sp_py_calls_start(void)
{
    threading = NULL;
    starter = NULL;
}

int sp_py_calls_subscribe(const struct sp_py_filter *Py_UNUSED(filter))
{
    const char *event = has_memray(PyThreadState_Get()) ? "sys.settrace" : "sys.setprofile";
    if (PySys_Audit(event, NULL) < 0 || (!starter && find_threading() < 0))
        return -1;
    if (starter)
        return has_memray(PyThreadState_Get()) ? 0 : hook_thread(PyThreadState_Get());
    PyObject *earlier = PyDict_GetItemString(threading, NEW_THREADS_HOOK);
    starter = create_hook(NULL, earlier == Py_None ? NULL : earlier);
    if (!starter || PyDict_SetItemString(threading, NEW_THREADS_HOOK, (PyObject *)starter) < 0)
        return -1;
    for (PyThreadState *thread = first_thread(); thread; thread = PyThreadState_Next(thread))
        if (hook_thread(thread) < 0)
            return -1;
    return 0;
}

const char *sp_py_calls_unsubscribe(bool Py_UNUSED(soon_again))
{
    if (!starter)
        return NULL;
    bool was_displaced = !is_hooked(PyThreadState_Get()) && !has_memray(PyThreadState_Get());
    if (PyDict_GetItemString(threading, NEW_THREADS_HOOK) == (PyObject *)starter)
        PyDict_SetItemString(threading, NEW_THREADS_HOOK,
                             starter->earlier_object ? starter->earlier_object : Py_None);
    Py_CLEAR(starter);
    Py_CLEAR(threading);
    for (PyThreadState *thread = first_thread(); thread; thread = PyThreadState_Next(thread)) {
        PyErr_Clear();
        if (!is_hooked(thread))
            continue;
        struct hook *hook = (struct hook *)Py_NewRef(
            thread->c_profilefunc == on_event ? thread->c_profileobj : thread->c_traceobj);
        restore(thread, hook, NULL);
        Py_DECREF(hook);
    }
    PyErr_Clear();
    return was_displaced ? "tracing stopped early: the program set a profile hook of its own, as "
                           "cProfile does; from Python 3.12 both can run"
                         : NULL;
}

#endif
