/* Follows asyncio tasks and greenlets without touching them. Both change the thread's context
 * version when they switch, so only a region that sees a new version has to ask what runs. */
#include "python/extension/tasks.h"

#include <frameobject.h>

#include "python/extension/exceptions.h"

PyObject *sp_py_tasks;
PyObject *sp_py_modules;
Py_ssize_t sp_py_modules_without_tasks = -1;
_Thread_local int sp_py_timing_awaitables;
void (*sp_py_on_task_found)(struct sp_py_task *task, PyObject *object, PyObject *loop);

static const PyInterpreterState *followed; /* or NULL */

/* The last answer. A thread's id is never 0. */
static struct {
    uint64_t thread, context_version;
    struct sp_py_task *task;
} seen;

static struct {
    const struct sp_py_task *task;
    const struct sp_py_recorder *recorder;
} host;

/* Each is NULL until its module has been imported. */
static PyObject *task_class, *get_running_loop, *current_tasks, *get_current_greenlet, *run_trio;
static PyObject *asyncio_name, *greenlet_name, *trio_name, *parent_name;

static void task_dealloc(PyObject *object)
{
    struct sp_py_task *self = (struct sp_py_task *)object;
    if (seen.task == self)
        seen.thread = 0;
    if (host.task == self)
        host.task = NULL;
    sp_library.task_destroy(self->task);
    Py_XDECREF(self->key);
    PyObject_Free(object);
}

/* It is the callback of its own weak reference. */
static PyObject *task_forget(PyObject *object, PyObject *Py_UNUSED(args),
                             PyObject *Py_UNUSED(keywords))
{
    struct sp_py_task *self = (struct sp_py_task *)object;
    if (self->weak_reference && PyDict_DelItem(sp_py_tasks, self->key) < 0)
        PyErr_Clear();
    Py_CLEAR(self->weak_reference);
    Py_RETURN_NONE;
}

static PyTypeObject task_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.Task",
    .tp_basicsize = sizeof(struct sp_py_task),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = task_dealloc,
    .tp_call = task_forget,
};

struct sp_py_task *sp_py_known_task(PyObject *object)
{
    SP_PY_OWNED PyObject *key = PyLong_FromVoidPtr(object);
    PyObject *task = key ? PyDict_GetItem(sp_py_tasks, key) : NULL;
    if (!key)
        PyErr_Clear();
    return (struct sp_py_task *)task;
}

struct sp_py_task *sp_py_task_of(PyObject *object, bool is_greenlet)
{
    struct sp_py_task *self = sp_py_known_task(object);
    if (self)
        return self;
    self = (struct sp_py_task *)PyType_GenericAlloc(&task_type, 0);
    if (self) {
        self->is_greenlet = is_greenlet;
        self->task = sp_library.task_create(is_greenlet ? SP_TASK_GREENLET : SP_TASK_COROUTINE);
        self->key = self->task ? PyLong_FromVoidPtr(object) : NULL;
        self->weak_reference = self->key ? PyWeakref_NewRef(object, (PyObject *)self) : NULL;
    }
    bool is_kept = self && self->weak_reference &&
                   PyDict_SetItem(sp_py_tasks, self->key, (PyObject *)self) == 0;
    if (self && !is_kept)
        Py_CLEAR(self->weak_reference);
    PyErr_Clear();
    Py_XDECREF(self);
    return is_kept ? self : NULL;
}

bool sp_py_task_is_host(const struct sp_py_task *task)
{
    return task == host.task;
}

void sp_py_task_switch(struct sp_py_task *task)
{
    seen.thread = 0;
    sp_library.task_switch(task && task != host.task ? task->task : NULL);
}

/* Returns whether the module is there, if only in part. */
static bool fetch(PyObject **value, PyObject *module_name, const char *name)
{
    PyObject *module = *value ? NULL : PyDict_GetItem(sp_py_modules, module_name);
    if (module && !(*value = PyObject_GetAttrString(module, name)))
        PyErr_Clear();
    return *value || module;
}

static bool find_modules(void)
{
    /* The module's functions crash until its import has got as far as its classes. */
    bool has_asyncio = fetch(&task_class, asyncio_name, "Task");
    if (task_class)
        fetch(&get_running_loop, asyncio_name, "_get_running_loop");
    fetch(&current_tasks, asyncio_name,
          PY_VERSION_HEX < 0x030C0000 ? "_current_tasks" : "current_task");
    bool has_trio = fetch(&run_trio, trio_name, "run");
    return fetch(&get_current_greenlet, greenlet_name, "getcurrent") || has_asyncio || has_trio;
}

bool sp_py_has_greenlets(void)
{
    return PyDict_GetItem(sp_py_modules, greenlet_name) != NULL;
}

/* Takes over the reference, and turns None and a failure into NULL. */
static PyObject *unless_none(PyObject *object)
{
    if (object == Py_None)
        Py_CLEAR(object);
    sp_py_drop_exception();
    return object;
}

static PyObject *running_task(PyObject *loop)
{
    if (!current_tasks)
        return NULL;
    return unless_none(PyDict_Check(current_tasks) ? Py_XNewRef(PyDict_GetItem(current_tasks, loop))
                                                   : PyObject_CallOneArg(current_tasks, loop));
}

/* The main greenlet is the thread itself. */
static PyObject *running_greenlet(void)
{
    PyObject *greenlet =
        get_current_greenlet ? unless_none(PyObject_CallNoArgs(get_current_greenlet)) : NULL;
    SP_PY_OWNED PyObject *parent =
        greenlet ? unless_none(PyObject_GetAttr(greenlet, parent_name)) : NULL;
    if (!parent)
        Py_CLEAR(greenlet);
    return greenlet;
}

/* Tells a task that runs in a greenlet from a greenlet that a task has switched to. */
static bool is_inside_coroutine(void)
{
    bool found = sp_py_timing_awaitables > 0;
    PyFrameObject *frame = PyThreadState_GetFrame(PyThreadState_Get());
    while (frame && !found) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        found = code->co_flags & CO_COROUTINE;
        Py_DECREF(code);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
    return found;
}

/* Trio runs each task in a context of its own, which so stands for the task. */
static PyObject *running_trio_task(void)
{
    return run_trio && is_inside_coroutine() ? Py_XNewRef(PyThreadState_Get()->context) : NULL;
}

/* This thread's, which only it changes. Python frees those of other threads as it finalizes. */
static const PyThreadState *own_state(void)
{
    return Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
}

static uint64_t probe_version(void)
{
    const PyThreadState *thread = own_state();
    return thread ? thread->context_ver : 0;
}

static const void *probe_context(const void *inner)
{
    /* How CPython's private struct of a context begins. */
    const struct {
        PyObject ob_base;
        const void *outer;
    } *context = inner;
    if (context)
        return context->outer;
    const PyThreadState *thread = own_state();
    return thread ? thread->context : NULL;
}

/* So that MPI calls, C regions and samples find the task after its next switch too. */
static void tell_recorder(const struct sp_py_task *task)
{
    static const struct sp_task_probe probe = {probe_version, probe_context};
    if (task && !PyThreadState_Get()->context) /* a greenlet gets its context on first use */
        Py_XDECREF(unless_none(PyContext_CopyCurrent()));
    sp_library.task_seen(task && task != host.task ? task->task : NULL, &probe);
}

static struct sp_py_task *look(uint64_t context_version, bool saw_switch)
{
    find_modules();
    SP_PY_OWNED PyObject *loop =
        get_running_loop ? unless_none(PyObject_CallNoArgs(get_running_loop)) : NULL;
    SP_PY_OWNED PyObject *coroutine_task = loop ? running_task(loop) : running_trio_task();
    SP_PY_OWNED PyObject *greenlet = running_greenlet();
    bool is_greenlet = greenlet && !(coroutine_task && is_inside_coroutine());
    PyObject *object = is_greenlet ? greenlet : coroutine_task;
    struct sp_py_task *task = object ? sp_py_task_of(object, is_greenlet) : NULL;
    /* It may have been away without our seeing anything else run. */
    if (task && !task->is_measured && task->context_version != context_version)
        sp_library.task_switch(NULL);
    if (sp_py_on_task_found && task && !task->is_measured && task != host.task &&
        (is_greenlet ? saw_switch : loop != NULL))
        sp_py_on_task_found(task, object, is_greenlet ? NULL : loop);
    if (task)
        task->context_version = context_version;
    tell_recorder(task);
    sp_py_task_switch(task);
    return task;
}

void sp_py_tasks_look(bool saw_switch)
{
    const PyThreadState *thread = PyThreadState_Get();
    struct sp_py_exception exception = sp_py_put_aside();
    seen.task = look(thread->context_ver, saw_switch);
    seen.thread = thread->id;
    seen.context_version = thread->context_ver;
    sp_py_put_back(exception);
}

static SP_NOINLINE bool may_have_tasks(void)
{
    struct sp_py_exception exception = sp_py_put_aside();
    bool found = find_modules();
    sp_py_put_back(exception);
    sp_py_modules_without_tasks = found ? -1 : PyDict_GET_SIZE(sp_py_modules);
    return found;
}

bool sp_py_tasks_catch_up(void)
{
    const PyThreadState *thread = PyThreadState_Get();
    if (seen.thread != thread->id || seen.context_version != thread->context_ver) {
        if (!get_running_loop && !get_current_greenlet && !run_trio && !may_have_tasks())
            return false;
        sp_py_tasks_look(false);
    }
    if (!seen.task || seen.task == host.task || seen.task->is_measured)
        return false;
    sp_library.task_switch(seen.task->task);
    return true;
}

bool sp_py_task_is_idle(void)
{
    bool must_settle = sp_py_follow_tasks();
    bool is_idle = seen.task && seen.task != host.task && !sp_library.task_is_busy(seen.task->task);
    if (must_settle)
        sp_library.task_settle();
    return is_idle;
}

void sp_py_tasks_host(const struct sp_py_recorder *recorder)
{
    if (host.task || !may_have_tasks())
        return;
    sp_py_tasks_look(false);
    if (!seen.task || seen.task->is_measured || sp_library.task_is_busy(seen.task->task))
        return;
    host.task = seen.task;
    host.recorder = recorder;
    sp_py_task_switch(NULL);
}

void sp_py_tasks_unhost(const struct sp_py_recorder *recorder)
{
    if (host.recorder == recorder)
        host.task = NULL;
    seen.thread = 0;
}

/* A module that is kept alive, as _asyncio up to 3.11, would be broken in the next interpreter. */
static void release_modules(void)
{
    followed = NULL;
    seen.thread = 0;
    seen.task = NULL;
    sp_py_modules_without_tasks = -1;
    Py_CLEAR(get_running_loop);
    Py_CLEAR(current_tasks);
    Py_CLEAR(task_class);
    Py_CLEAR(get_current_greenlet);
    Py_CLEAR(run_trio);
}

static void on_interpreter_end(PyObject *capsule)
{
    if (PyCapsule_GetPointer(capsule, NULL) == followed)
        release_modules();
}

int sp_py_tasks_adopt(void)
{
    PyInterpreterState *interpreter = PyInterpreterState_Get();
    if (followed && (followed == interpreter || interpreter != PyInterpreterState_Main()))
        return 0;
    PyObject *state = PyInterpreterState_GetDict(interpreter);
    SP_PY_OWNED PyObject *capsule =
        state ? PyCapsule_New(interpreter, NULL, on_interpreter_end) : PyErr_NoMemory();
    int status = capsule ? PyDict_SetItemString(state, "scope_profiler", capsule) : -1;
    if (status < 0)
        return -1;
    release_modules();
    followed = interpreter;
    sp_py_modules = Py_NewRef(PyImport_GetModuleDict()); /* for good: regions may outlive it */
    return 0;
}

int sp_py_tasks_start(void)
{
    host.task = NULL;
    sp_py_on_task_found = NULL;
    bool is_ready = (asyncio_name = PyUnicode_FromString("_asyncio")) &&
                    (greenlet_name = PyUnicode_FromString("greenlet._greenlet")) &&
                    (trio_name = PyUnicode_FromString("trio")) &&
                    (parent_name = PyUnicode_FromString("parent")) && (sp_py_tasks = PyDict_New());
    return is_ready ? sp_py_ready(&task_type) : -1;
}
