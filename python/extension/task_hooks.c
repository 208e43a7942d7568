/* What track_async puts into event loops and greenlet, to learn of each switch as it happens.
 *
 * Every step of a task, on any loop, is a callback that the task or a future hands to the loop's
 * call_soon(). _core.pyi describes the module's functions. */
#include "python/extension/additions.h"

#include <frameobject.h>

#include "python/extension/exceptions.h"
#include "python/extension/objects.h"
#include "python/extension/tasks.h"
#include "python/extension/text.h"

/* Stands in for `inner`, whose attributes it shows. */
struct hook {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *inner; /* None if there is nothing to call */
    PyObject *task;  /* of a step; else NULL */
};

static int tracking_runs;

/* Takes over the reference. Returns bytes or NULL, and leaves no exception. */
static PyObject *encoded(PyObject *text)
{
    PyObject *bytes = text && PyUnicode_Check(text) ? sp_py_encode(text) : NULL;
    Py_XDECREF(text);
    sp_py_drop_exception();
    return bytes;
}

/* Takes over both references, which may be NULL. */
static void set_names(struct sp_py_task *task, PyObject *name, PyObject *coroutine)
{
    sp_library.task_name(task->task, name ? PyBytes_AS_STRING(name) : NULL,
                         coroutine ? PyBytes_AS_STRING(coroutine) : NULL);
    Py_XDECREF(name);
    Py_XDECREF(coroutine);
}

static void name_task(struct sp_py_task *task, PyObject *object)
{
    if (!sp_library.task_has_record(task->task))
        return;
    PyObject *name = encoded(PyObject_CallMethod(object, "get_name", NULL));
    SP_PY_OWNED PyObject *coroutine = PyObject_CallMethod(object, "get_coro", NULL);
    set_names(task, name,
              encoded(coroutine ? PyObject_GetAttrString(coroutine, "__qualname__") : NULL));
}

/* A greenlet forgets its function when it starts, but that is its outermost frame. */
static void name_greenlet_function(struct sp_py_task *task, PyObject *greenlet)
{
    PyObject *found = PyObject_GetAttrString(greenlet, "gr_frame");
    if (found && PyFrame_Check(found)) {
        for (PyFrameObject *back; (back = PyFrame_GetBack((PyFrameObject *)found));)
            Py_SETREF(found, (PyObject *)back);
        PyCodeObject *code = PyFrame_GetCode((PyFrameObject *)found);
        set_names(task, NULL, encoded(Py_NewRef(code->co_name)));
        Py_DECREF(code);
    }
    Py_XDECREF(found);
    sp_py_drop_exception();
}

static void measure(struct sp_py_task *task, PyObject *object)
{
    static size_t greenlets;
    task->is_measured = true;
    task->has_final_name = false;
    sp_library.task_measure(task->task);
    if (task->is_greenlet)
        set_names(task, encoded(PyUnicode_FromFormat("Greenlet-%zu", ++greenlets)), NULL);
    else
        name_task(task, object);
}

/* Takes over the reference. */
static bool is_true(PyObject *answer)
{
    bool result = answer == Py_True;
    Py_XDECREF(answer);
    sp_py_drop_exception();
    return result;
}

static void finish(struct sp_py_task *task)
{
    task->is_measured = false;
    sp_library.task_finish(task->task);
}

static void finish_if_done(PyObject *object)
{
    struct sp_py_task *task = sp_py_known_task(object);
    if (task && task->is_measured && is_true(PyObject_CallMethod(object, "done", NULL))) {
        name_task(task, object);
        finish(task);
    }
}

static PyObject *create_hook(vectorcallfunc call, PyObject *inner, PyObject *task)
{
    struct hook *self = (struct hook *)PyType_GenericAlloc(&sp_py_task_hook_type, 0);
    if (!self)
        return NULL;
    self->call = call;
    self->inner = Py_NewRef(inner);
    self->task = Py_XNewRef(task);
    return (PyObject *)self;
}

static PyObject *call_inner(PyObject *hook, PyObject *const *args, size_t count, PyObject *keywords)
{
    PyObject *inner = ((struct hook *)hook)->inner;
    return inner == Py_None ? Py_NewRef(inner) : PyObject_Vectorcall(inner, args, count, keywords);
}

static PyObject *run_step(PyObject *hook, PyObject *const *args, size_t count, PyObject *keywords)
{
    const struct hook *self = (struct hook *)hook;
    struct sp_py_task *task = self->inner != Py_None ? sp_py_known_task(self->task) : NULL;
    if (task && task->is_measured) {
        if (!task->has_final_name) /* create_task() names a task after scheduling it */
            name_task(task, self->task);
        task->has_final_name = true;
        sp_py_task_switch(task);
    }
    PyObject *result = call_inner(hook, args, count, keywords);
    struct sp_py_exception exception = sp_py_put_aside();
    finish_if_done(self->task);
    sp_py_task_switch(NULL);
    sp_py_put_back(exception);
    return result;
}

static bool is_step_of_python_task(PyObject *function)
{
    PyObject *name =
        PyFunction_Check(function) ? ((PyFunctionObject *)function)->func_qualname : NULL;
    return name && (PyUnicode_CompareWithASCIIString(name, "Task.__step") == 0 ||
                    PyUnicode_CompareWithASCIIString(name, "Task.__wakeup") == 0);
}

/* The task that this callback is a step of, or NULL. No code of the program runs to find out. */
static PyObject *task_stepped_by(PyObject *callback)
{
    const char *type = Py_TYPE(callback)->tp_name;
    bool is_step = PyCFunction_Check(callback)
                       ? strcmp(((PyCFunctionObject *)callback)->m_ml->ml_name, "task_wakeup") == 0
                   : PyMethod_Check(callback)
                       ? is_step_of_python_task(PyMethod_GET_FUNCTION(callback))
                       : strstr(type, "TaskStepMethWrapper") != NULL;
    PyObject *task = is_step ? PyObject_GetAttrString(callback, "__self__") : NULL;
    sp_py_drop_exception();
    return task;
}

/* call_soon(loop, callback, *args, context=None); a step has at most one argument. */
static PyObject *call_soon(PyObject *hook, PyObject *const *args, size_t count, PyObject *keywords)
{
    enum { MOST = 4 };
    size_t positional = PyVectorcall_NARGS(count);
    size_t all = positional + (keywords ? (size_t)PyTuple_GET_SIZE(keywords) : 0);
    PyObject *object =
        tracking_runs > 0 && positional >= 2 && all <= MOST ? task_stepped_by(args[1]) : NULL;
    struct sp_py_task *task = object ? sp_py_task_of(object, false) : NULL;
    SP_PY_OWNED PyObject *step =
        task && !sp_py_task_is_host(task) ? create_hook(run_step, args[1], object) : NULL;
    if (step && !task->is_measured)
        measure(task, object);
    Py_XDECREF(object);
    sp_py_drop_exception();
    if (!step)
        return call_inner(hook, args, count, keywords);
    PyObject *changed[MOST];
    for (size_t i = 0; i < all; i++)
        changed[i] = i == 1 ? step : args[i];
    return call_inner(hook, changed, positional, keywords);
}

/* An eager task takes its first step in here. */
static PyObject *create_task(PyObject *hook, PyObject *const *args, size_t count,
                             PyObject *keywords)
{
    PyObject *task = call_inner(hook, args, count, keywords);
    if (task && tracking_runs > 0 && PY_VERSION_HEX >= 0x030C0000) {
        finish_if_done(task);
        sp_py_follow_tasks();
    }
    return task;
}

/* Gets (event, (origin, target)), in the target. */
static PyObject *trace_greenlets(PyObject *hook, PyObject *const *args, size_t count,
                                 PyObject *keywords)
{
    if (tracking_runs > 0 && PyVectorcall_NARGS(count) == 2 && PyTuple_Check(args[1]) &&
        PyTuple_GET_SIZE(args[1]) == 2) {
        PyObject *origin = PyTuple_GET_ITEM(args[1], 0);
        struct sp_py_task *task = sp_py_known_task(origin);
        if (task && task->is_measured && is_true(PyObject_GetAttrString(origin, "dead"))) {
            finish(task);
        } else if (task && task->is_measured && !task->has_final_name) {
            task->has_final_name = true;
            name_greenlet_function(task, origin);
        }
        sp_py_tasks_look(true);
    }
    return call_inner(hook, args, count, keywords);
}

/* The end of a step that we did not start is told by the next callback that the loop runs. */
static bool await_end_of_step(PyObject *object, PyObject *loop)
{
    SP_PY_OWNED PyObject *method = PyObject_GetAttrString((PyObject *)Py_TYPE(loop), "call_soon");
    SP_PY_OWNED PyObject *marker = method && Py_IS_TYPE(method, &sp_py_task_hook_type)
                                       ? create_hook(run_step, Py_None, object)
                                       : NULL;
    SP_PY_OWNED PyObject *handle =
        marker ? PyObject_CallFunctionObjArgs(method, loop, marker, NULL) : NULL;
    sp_py_drop_exception();
    return handle != NULL;
}

static void measure_found(struct sp_py_task *task, PyObject *object, PyObject *loop)
{
    static _Thread_local bool is_busy; /* call_soon() is Python code, which may be traced */
    if (tracking_runs == 0 || is_busy)
        return;
    is_busy = true;
    if (!loop || await_end_of_step(object, loop))
        measure(task, object);
    is_busy = false;
}

static PyObject *hook_new(PyTypeObject *Py_UNUSED(type), PyObject *args,
                          PyObject *Py_UNUSED(keywords))
{
    const char *name;
    PyObject *inner;
    if (!PyArg_ParseTuple(args, "sO", &name, &inner))
        return NULL;
    vectorcallfunc call = strcmp(name, "call_soon") == 0     ? call_soon
                          : strcmp(name, "create_task") == 0 ? create_task
                                                             : trace_greenlets;
    return create_hook(call, inner, NULL);
}

static PyObject *hook_get_attribute(PyObject *self, PyObject *name)
{
    return PyObject_GetAttr(((struct hook *)self)->inner, name);
}

static PyObject *hook_repr(PyObject *self)
{
    return PyObject_Repr(((struct hook *)self)->inner);
}

static int hook_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((struct hook *)self)->inner);
    Py_VISIT(((struct hook *)self)->task);
    return 0;
}

static void hook_dealloc(PyObject *self)
{
    PyObject_GC_UnTrack(self);
    Py_DECREF(((struct hook *)self)->inner);
    Py_XDECREF(((struct hook *)self)->task);
    PyObject_GC_Del(self);
}

PyTypeObject sp_py_task_hook_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.TaskHook",
    .tp_basicsize = sizeof(struct hook),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_new = hook_new,
    .tp_dealloc = hook_dealloc,
    .tp_traverse = hook_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(struct hook, call),
    .tp_descr_get = sp_py_bind,
    .tp_getattro = hook_get_attribute,
    .tp_repr = hook_repr,
};

static PyObject *track_threads(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct sp_py_recorder *recorder;
    if (!PyArg_ParseTuple(args, "O!", &sp_py_recorder_type, &recorder))
        return NULL;
    if (recorder->run)
        sp_library.run_track(recorder->run);
    Py_RETURN_NONE;
}

static PyObject *note_thread(PyObject *Py_UNUSED(module), PyObject *args)
{
    int tid;
    unsigned long long ident;
    PyObject *name;
    int is_daemon;
    int has_ended;
    if (!PyArg_ParseTuple(args, "iKUpp", &tid, &ident, &name, &is_daemon, &has_ended) ||
        !(name = sp_py_encode(name)))
        return NULL;
    sp_library.thread_note(
        &(struct sp_thread){tid, ident, PyBytes_AS_STRING(name), is_daemon, has_ended});
    Py_DECREF(name);
    Py_RETURN_NONE;
}

static PyObject *start_tracking_tasks(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct sp_py_recorder *recorder;
    if (!PyArg_ParseTuple(args, "O!", &sp_py_recorder_type, &recorder))
        return NULL;
    tracking_runs++;
    sp_py_on_task_found = measure_found;
    sp_py_tasks_unhost(recorder);
    sp_py_tasks_look(true);
    Py_RETURN_NONE;
}

static PyObject *stop_tracking_tasks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    if (tracking_runs == 0 || --tracking_runs > 0)
        Py_RETURN_NONE;
    PyObject *value;
    for (Py_ssize_t at = 0; PyDict_Next(sp_py_tasks, &at, NULL, &value);) {
        struct sp_py_task *task = (struct sp_py_task *)value;
        task->is_measured = false;
        sp_library.task_stop_measuring(task->task);
    }
    sp_library.task_settle();
    Py_RETURN_NONE;
}

void sp_py_task_hooks_start(void)
{
    tracking_runs = 0;
}

PyMethodDef sp_py_task_functions[] = {
    {"note_thread", note_thread, METH_VARARGS, NULL},
    {"start_tracking_tasks", start_tracking_tasks, METH_VARARGS, NULL},
    {"stop_tracking_tasks", stop_tracking_tasks, METH_NOARGS, NULL},
    {"track_threads", track_threads, METH_VARARGS, NULL},
    {0},
};
