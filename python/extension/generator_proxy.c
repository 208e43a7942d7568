#include "python/extension/generator_proxy.h"

#include "python/extension/steps.h"

static PyTypeObject generator_type, awaitable_type, async_generator_type;

static PyObject *steps_send(PyObject *self, PyObject *value)
{
    PyObject *result;
    if (sp_py_steps_send(self, value, &result) != PYGEN_RETURN)
        return result;
    SP_PY_OWNED PyObject *stop = result == Py_None
                                     ? PyObject_CallNoArgs(PyExc_StopIteration)
                                     : PyObject_CallOneArg(PyExc_StopIteration, result);
    Py_DECREF(result);
    if (stop)
        PyErr_SetObject(PyExc_StopIteration, stop);
    return NULL;
}

static PyObject *steps_next(PyObject *self)
{
    return steps_send(self, Py_None);
}

/* Takes over `inner`, which may be NULL after a failure. */
static PyObject *create(PyTypeObject *type, struct sp_py_function *function, PyObject *blocks,
                        PyObject *annotation, PyObject *inner)
{
    struct sp_py_steps *self = inner ? (struct sp_py_steps *)type->tp_alloc(type, 0) : NULL;
    if (!self) {
        Py_XDECREF(inner);
        return NULL;
    }
    self->inner = inner;
    self->is_awaitable = type == &awaitable_type;
    self->annotation = Py_XNewRef(annotation);
    self->function = (struct sp_py_function *)Py_NewRef(function);
    self->blocks = Py_XNewRef(blocks);
    return (PyObject *)self;
}

/* An async generator runs only inside the awaitables that its methods return. */
static PyObject *awaitable_from(struct sp_py_steps *self, const char *name, PyObject *args)
{
    PyObject *frame = sp_py_attribute(self->inner, "ag_frame");
    if (!frame)
        return NULL;
    bool has_ended = frame == Py_None;
    Py_DECREF(frame);
    PyObject *inner = sp_py_steps_call_inner(self, name, args);
    return has_ended
               ? inner
               : create(&awaitable_type, self->function, self->blocks, self->annotation, inner);
}

static PyObject *steps_anext(PyObject *self)
{
    return awaitable_from((struct sp_py_steps *)self, "__anext__", NULL);
}

static PyObject *steps_asend(struct sp_py_steps *self, PyObject *args)
{
    return awaitable_from(self, "asend", args);
}

static PyObject *steps_athrow(struct sp_py_steps *self, PyObject *args)
{
    return awaitable_from(self, "athrow", args);
}

static PyObject *steps_aclose(struct sp_py_steps *self, PyObject *args)
{
    return awaitable_from(self, "aclose", args);
}

/* gi_frame, cr_code, __name__ and the like are the inner object's. */
static PyObject *steps_get_attribute(PyObject *self, PyObject *name)
{
    return sp_py_own_or_inner_attribute(self, ((struct sp_py_steps *)self)->inner, name);
}

static int steps_set_attribute(PyObject *self, PyObject *name, PyObject *value)
{
    return PyObject_SetAttr(((struct sp_py_steps *)self)->inner, name, value);
}

static PyObject *steps_get_class(PyObject *self, void *Py_UNUSED(closure))
{
    return sp_py_attribute(((struct sp_py_steps *)self)->inner, "__class__");
}

static PyObject *steps_repr(PyObject *self)
{
    return PyObject_Repr(((struct sp_py_steps *)self)->inner);
}

static int steps_traverse(PyObject *object, visitproc visit, void *arg)
{
    struct sp_py_steps *self = (struct sp_py_steps *)object;
    Py_VISIT(self->inner);
    Py_VISIT(self->function);
    Py_VISIT(self->blocks);
    Py_VISIT(self->annotation);
    Py_VISIT(self->context);
    return 0;
}

static void steps_dealloc(PyObject *object)
{
    struct sp_py_steps *self = (struct sp_py_steps *)object;
    if (self->is_in_call && PyObject_CallFinalizerFromDealloc(object) < 0)
        return;
    PyObject_GC_UnTrack(object);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    Py_DECREF(self->inner);
    Py_XDECREF(self->blocks);
    Py_XDECREF(self->annotation);
    Py_XDECREF(self->context);
    Py_DECREF(self->function);
    PyObject_GC_Del(object);
}

static PyMethodDef step_methods[] = {
    {"send", steps_send, METH_O, NULL},
    {"throw", SP_PY_METHOD(sp_py_steps_throw), METH_VARARGS, NULL},
    {"close", SP_PY_METHOD(sp_py_steps_close), METH_NOARGS, NULL},
    {0},
};

static PyMethodDef async_generator_methods[] = {
    {"asend", SP_PY_METHOD(steps_asend), METH_VARARGS, NULL},
    {"athrow", SP_PY_METHOD(steps_athrow), METH_VARARGS, NULL},
    {"aclose", SP_PY_METHOD(steps_aclose), METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef steps_properties[] = {{.name = "__class__", .get = steps_get_class}, {0}};

static PyAsyncMethods generator_slots = {.am_send = sp_py_steps_send};
static PyAsyncMethods awaitable_slots = {.am_await = PyObject_SelfIter,
                                         .am_send = sp_py_steps_send};
static PyAsyncMethods async_generator_slots = {.am_aiter = PyObject_SelfIter,
                                               .am_anext = steps_anext};

static int prepare(PyTypeObject *type, const char *name, PyAsyncMethods *slots)
{
    *type = (PyTypeObject){
        SP_PY_TYPE_HEAD,
        .tp_name = name,
        .tp_basicsize = sizeof(struct sp_py_steps),
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
        .tp_dealloc = steps_dealloc,
        .tp_finalize = sp_py_steps_finalize,
        .tp_traverse = steps_traverse,
        .tp_weaklistoffset = offsetof(struct sp_py_steps, weak_references),
        .tp_getattro = steps_get_attribute,
        .tp_setattro = steps_set_attribute,
        .tp_repr = steps_repr,
        .tp_getset = steps_properties,
        .tp_as_async = slots,
        .tp_methods = slots->am_send ? step_methods : async_generator_methods,
        .tp_iter = slots->am_send ? PyObject_SelfIter : NULL,
        .tp_iternext = slots->am_send ? steps_next : NULL,
    };
    return sp_py_ready(type);
}

int sp_py_generator_proxy_prepare(void)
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
    SP_PY_OWNED PyObject *code = sp_py_attribute(generator, "gi_code");
    if (!code) {
        PyErr_Clear();
        return false;
    }
    return ((PyCodeObject *)code)->co_flags & CO_ITERABLE_COROUTINE;
}

PyObject *sp_py_generator_proxy(struct sp_py_function *function, PyObject *inner,
                                PyObject *annotation)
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
    SP_PY_OWNED PyObject *blocks = NULL;
    if (type != &awaitable_type && !(blocks = PyList_New(0)))
        Py_CLEAR(inner);
    return create(type, function, blocks, annotation, inner);
}
