/* Stand-ins for the generators, coroutines and async generators of profiled functions.
 *
 * A step lasts from a resumption to the next suspension. Each step of a generator is one call of
 * the region. The call of an awaitable lasts from its first step to its last, on the lane of its
 * task; an async generator makes one awaitable for each value. */
#include "python/extension/core.h"

struct steps {
    PyObject ob_base;
    PyObject *inner;
    struct sp_py_function *function;
    /* A list of the regions whose `with` blocks it is inside, outermost first. NULL for a
     * coroutine, whose blocks end before its call does. */
    PyObject *held;
    PyObject *annotation; /* its own, but during a call the one around it; or NULL */
    PyObject *context;    /* in which an awaitable's open call began; or NULL */
    PyObject *weak_references;
    bool running, is_in_call, finished;
};

static PyTypeObject generator_type, awaitable_type, async_generator_type;

Py_ssize_t sp_py_running_steps;
_Thread_local int sp_py_timing_awaitables;

/* The list of this thread's innermost step. An owned reference, since greenlets can end steps in
 * any order. */
static _Thread_local PyObject *current_held;

void sp_py_steps_hold(struct sp_py_region *region)
{
    if (current_held && PyList_Append(current_held, (PyObject *)region) < 0)
        PyErr_Clear();
}

bool sp_py_steps_release(struct sp_py_region *region)
{
    for (Py_ssize_t i = current_held ? PyList_GET_SIZE(current_held) : 0; i-- > 0;) {
        if (PyList_GET_ITEM(current_held, i) == (PyObject *)region) {
            if (PyList_SetSlice(current_held, i, i + 1, NULL) < 0)
                PyErr_Clear();
            return true;
        }
    }
    return false;
}

static void swap_annotation(struct steps *self)
{
    if (self->annotation)
        self->annotation =
            sp_py_annotation_swap(self->function->region->recorder, self->annotation);
}

static void begin_call(struct steps *self)
{
    bool is_awaitable = Py_IS_TYPE(self, &awaitable_type);
    sp_py_timing_awaitables += is_awaitable;
    self->is_in_call = true;
    swap_annotation(self);
    sp_py_function_begin(self->function);
    for (Py_ssize_t i = 0; self->held && i < PyList_GET_SIZE(self->held); i++) {
        struct sp_py_region *region = (struct sp_py_region *)PyList_GET_ITEM(self->held, i);
        region->suspended--;
        sp_py_region_begin(region);
    }
    self->context = is_awaitable ? Py_XNewRef(PyThreadState_Get()->context) : NULL;
    sp_py_timing_awaitables -= is_awaitable;
}

static void end_call(struct steps *self, bool has_outcome)
{
    bool is_awaitable = Py_IS_TYPE(self, &awaitable_type);
    sp_py_timing_awaitables += is_awaitable;
    self->is_in_call = false;
    for (Py_ssize_t i = self->held ? PyList_GET_SIZE(self->held) : 0; i-- > 0;) {
        struct sp_py_region *region = (struct sp_py_region *)PyList_GET_ITEM(self->held, i);
        sp_py_region_end(region);
        region->suspended++;
    }
    if (has_outcome && self->function->records_outcome)
        sp_py_annotate_outcome(self->function,
                               PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_StopIteration) &&
                                   !PyErr_ExceptionMatches(PyExc_StopAsyncIteration));
    sp_py_function_end(self->function);
    swap_annotation(self);
    sp_py_timing_awaitables -= is_awaitable;
    Py_CLEAR(self->context);
}

/* Anyone may close an awaitable, as the garbage collector does, but its metadata and tracing are
 * those of the context that it ran in. No exception may be set. */
static void end_closed_call(struct steps *self)
{
    PyObject *context = Py_XNewRef(self->context);
    bool has_entered =
        context && context != PyThreadState_Get()->context && PyContext_Enter(context) == 0;
    PyErr_Clear();
    end_call(self, false);
    if (has_entered && PyContext_Exit(context) < 0)
        PyErr_Clear();
    Py_XDECREF(context);
}

/* Returns the list to hand to suspend(). */
static PyObject *resume(struct steps *self)
{
    PyObject *outer = current_held;
    current_held = Py_XNewRef(self->held);
    sp_py_running_steps++;
    self->running = true;
    if (!self->is_in_call)
        begin_call(self);
    return outer;
}

enum step_end { YIELDED, RETURNED, RAISED, CLOSED };

static void suspend(struct steps *self, PyObject *outer, enum step_end how)
{
    bool is_awaitable = Py_IS_TYPE(self, &awaitable_type);
    if (how == CLOSED)
        end_closed_call(self);
    else if (how != YIELDED || !is_awaitable)
        end_call(self, how != YIELDED);
    /* A generator outlives some errors, such as a value sent before its start. */
    self->finished = how == RAISED ? is_awaitable || PyErr_ExceptionMatches(PyExc_StopIteration)
                                   : how != YIELDED;
    self->running = false;
    sp_py_running_steps--;
    Py_XSETREF(current_held, outer);
}

/* Nothing of it runs unless it is sent None. */
static bool is_unstarted_coroutine(const struct steps *self)
{
    return !self->held && !self->is_in_call;
}

/* Unlike PyObject_GetAttrString(), this hits the interpreter's attribute cache, and does not fill
 * it with copies of the name. */
static PyObject *get_attribute(PyObject *object, const char *name)
{
    PyObject *interned = PyUnicode_InternFromString(name);
    PyObject *value = interned ? PyObject_GetAttr(object, interned) : NULL;
    Py_XDECREF(interned);
    return value;
}

static PyObject *call_inner(struct steps *self, const char *name, PyObject *args)
{
    PyObject *method = get_attribute(self->inner, name);
    PyObject *result = method ? PyObject_CallObject(method, args) : NULL;
    Py_XDECREF(method);
    return result;
}

static PyObject *step(struct steps *self, const char *name, PyObject *args, enum step_end success)
{
    if (self->running || self->finished)
        return call_inner(self, name, args);
    if (is_unstarted_coroutine(self)) {
        self->finished = true;
        return call_inner(self, name, args);
    }
    PyObject *outer = resume(self);
    PyObject *result = call_inner(self, name, args);
    suspend(self, outer, result ? success : RAISED);
    return result;
}

static PySendResult steps_send_slot(PyObject *object, PyObject *value, PyObject **result)
{
    struct steps *self = (struct steps *)object;
    if (self->running || self->finished || (value != Py_None && is_unstarted_coroutine(self)))
        return PyIter_Send(self->inner, value, result);
    PyObject *outer = resume(self);
    PySendResult status = PyIter_Send(self->inner, value, result);
    suspend(self, outer, status == PYGEN_NEXT ? YIELDED : *result ? RETURNED : RAISED);
    return status;
}

static PyObject *steps_send(PyObject *self, PyObject *value)
{
    PyObject *result;
    if (steps_send_slot(self, value, &result) != PYGEN_RETURN)
        return result;
    PyObject *stop = result == Py_None ? PyObject_CallNoArgs(PyExc_StopIteration)
                                       : PyObject_CallOneArg(PyExc_StopIteration, result);
    Py_DECREF(result);
    if (stop)
        PyErr_SetObject(PyExc_StopIteration, stop);
    Py_XDECREF(stop);
    return NULL;
}

static PyObject *steps_next(PyObject *self)
{
    return steps_send(self, Py_None);
}

static PyObject *steps_throw(struct steps *self, PyObject *args)
{
    return step(self, "throw", args, YIELDED);
}

static PyObject *steps_close(struct steps *self, PyObject *Py_UNUSED(ignored))
{
    return step(self, "close", NULL, CLOSED);
}

/* Takes over `inner`, which may be NULL after a failure. */
static PyObject *create(PyTypeObject *type, struct sp_py_function *function, PyObject *held,
                        PyObject *annotation, PyObject *inner)
{
    struct steps *self = inner ? (struct steps *)type->tp_alloc(type, 0) : NULL;
    if (!self) {
        Py_XDECREF(inner);
        return NULL;
    }
    self->inner = inner;
    self->annotation = Py_XNewRef(annotation);
    self->function = (struct sp_py_function *)Py_NewRef(function);
    self->held = Py_XNewRef(held);
    return (PyObject *)self;
}

/* An async generator runs only inside the awaitables that its methods return. */
static PyObject *awaitable_from(struct steps *self, const char *name, PyObject *args)
{
    PyObject *frame = get_attribute(self->inner, "ag_frame");
    if (!frame)
        return NULL;
    bool has_ended = frame == Py_None;
    Py_DECREF(frame);
    PyObject *inner = call_inner(self, name, args);
    return has_ended ? inner
                     : create(&awaitable_type, self->function, self->held, self->annotation, inner);
}

static PyObject *steps_anext(PyObject *self)
{
    return awaitable_from((struct steps *)self, "__anext__", NULL);
}

static PyObject *steps_asend(struct steps *self, PyObject *args)
{
    return awaitable_from(self, "asend", args);
}

static PyObject *steps_athrow(struct steps *self, PyObject *args)
{
    return awaitable_from(self, "athrow", args);
}

static PyObject *steps_aclose(struct steps *self, PyObject *args)
{
    return awaitable_from(self, "aclose", args);
}

/* gi_frame, cr_code, __name__ and the like are the inner object's. */
static PyObject *steps_get_attribute(PyObject *self, PyObject *name)
{
    PyObject *value = PyObject_GenericGetAttr(self, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return value;
    PyErr_Clear();
    return PyObject_GetAttr(((struct steps *)self)->inner, name);
}

static int steps_set_attribute(PyObject *self, PyObject *name, PyObject *value)
{
    return PyObject_SetAttr(((struct steps *)self)->inner, name, value);
}

static PyObject *steps_get_class(PyObject *self, void *Py_UNUSED(closure))
{
    return get_attribute(((struct steps *)self)->inner, "__class__");
}

static PyObject *steps_repr(PyObject *self)
{
    return PyObject_Repr(((struct steps *)self)->inner);
}

static int steps_traverse(PyObject *object, visitproc visit, void *arg)
{
    struct steps *self = (struct steps *)object;
    Py_VISIT(self->inner);
    Py_VISIT(self->function);
    Py_VISIT(self->held);
    Py_VISIT(self->annotation);
    Py_VISIT(self->context);
    return 0;
}

/* Ends the call of an awaitable that is dropped while it awaits. An async generator is its event
 * loop's to close. */
static void steps_finalize(PyObject *object)
{
    struct steps *self = (struct steps *)object;
    if (!self->is_in_call)
        return;
    PyObject *error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    if (self->held)
        end_closed_call(self);
    else
        Py_XDECREF(steps_close(self, NULL));
    if (PyErr_Occurred())
        PyErr_WriteUnraisable(object);
    PyErr_Restore(error[0], error[1], error[2]);
}

static void steps_dealloc(PyObject *object)
{
    struct steps *self = (struct steps *)object;
    if (self->is_in_call && PyObject_CallFinalizerFromDealloc(object) < 0)
        return;
    PyObject_GC_UnTrack(object);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    Py_DECREF(self->inner);
    Py_XDECREF(self->held);
    Py_XDECREF(self->annotation);
    Py_XDECREF(self->context);
    Py_DECREF(self->function);
    PyObject_GC_Del(object);
}

static PyMethodDef step_methods[] = {
    {"send", steps_send, METH_O, NULL},
    {"throw", SP_PY_METHOD(steps_throw), METH_VARARGS, NULL},
    {"close", SP_PY_METHOD(steps_close), METH_NOARGS, NULL},
    {0},
};

static PyMethodDef async_generator_methods[] = {
    {"asend", SP_PY_METHOD(steps_asend), METH_VARARGS, NULL},
    {"athrow", SP_PY_METHOD(steps_athrow), METH_VARARGS, NULL},
    {"aclose", SP_PY_METHOD(steps_aclose), METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef steps_properties[] = {{.name = "__class__", .get = steps_get_class}, {0}};

static PyAsyncMethods generator_slots = {.am_send = steps_send_slot};
static PyAsyncMethods awaitable_slots = {.am_await = PyObject_SelfIter, .am_send = steps_send_slot};
static PyAsyncMethods async_generator_slots = {.am_aiter = PyObject_SelfIter,
                                               .am_anext = steps_anext};

static int prepare(PyTypeObject *type, const char *name, PyAsyncMethods *slots)
{
    if (type->tp_name)
        return 0;
    *type = (PyTypeObject){
        SP_PY_TYPE_HEAD,
        .tp_name = name,
        .tp_basicsize = sizeof(struct steps),
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
        .tp_dealloc = steps_dealloc,
        .tp_finalize = steps_finalize,
        .tp_traverse = steps_traverse,
        .tp_weaklistoffset = offsetof(struct steps, weak_references),
        .tp_getattro = steps_get_attribute,
        .tp_setattro = steps_set_attribute,
        .tp_repr = steps_repr,
        .tp_getset = steps_properties,
        .tp_as_async = slots,
        .tp_methods = slots->am_send ? step_methods : async_generator_methods,
        .tp_iter = slots->am_send ? PyObject_SelfIter : NULL,
        .tp_iternext = slots->am_send ? steps_next : NULL,
    };
    return PyType_Ready(type);
}

int sp_py_steps_prepare(void)
{
    if (prepare(&generator_type, "scope_profiler._core.Generator", &generator_slots) < 0 ||
        prepare(&awaitable_type, "scope_profiler._core.Coroutine", &awaitable_slots) < 0)
        return -1;
    return prepare(&async_generator_type, "scope_profiler._core.AsyncGenerator",
                   &async_generator_slots);
}

/* types.coroutine() makes a generator awaitable by a flag of its code. */
static bool is_awaitable_generator(PyObject *generator)
{
    PyObject *code = get_attribute(generator, "gi_code");
    if (!code) {
        PyErr_Clear();
        return false;
    }
    bool awaitable = ((PyCodeObject *)code)->co_flags & CO_ITERABLE_COROUTINE;
    Py_DECREF(code);
    return awaitable;
}

PyObject *sp_py_steps_wrap(struct sp_py_function *function, PyObject *inner, PyObject *annotation)
{
    PyTypeObject *type = Py_TYPE(inner);
    if (PyGen_CheckExact(inner))
        type = is_awaitable_generator(inner) ? &awaitable_type : &generator_type;
    else if (PyCoro_CheckExact(inner))
        type = &awaitable_type;
    else if (PyAsyncGen_CheckExact(inner))
        type = &async_generator_type;
    else if (type->tp_dealloc != steps_dealloc)
        return inner;
    PyObject *held = NULL;
    if (type != &awaitable_type && !(held = PyList_New(0)))
        Py_CLEAR(inner);
    PyObject *steps = create(type, function, held, annotation, inner);
    Py_XDECREF(held);
    return steps;
}
