/* What @profile puts in a function's place. */
#include "python/extension/objects.h"

#include <structmember.h>

#include "python/extension/annotations.h"
#include "python/extension/depth.h"
#include "python/extension/generator_proxy.h"
#include "python/extension/listeners.h"

struct deep_call {
    PyObject *function;
    PyObject *const *args;
    size_t count;
    PyObject *keywords;
};

static PyObject *make_deep_call(void *context)
{
    const struct deep_call *call = context;
    return PyObject_Vectorcall(call->function, call->args, call->count, call->keywords);
}

static SP_NOINLINE PyObject *call_deep(PyObject *function, PyObject *const *args, size_t count,
                                       PyObject *keywords)
{
    return sp_py_call_deep(make_deep_call, &(struct deep_call){function, args, count, keywords});
}

static PyObject *call_timed(PyObject *object, PyObject *const *args, size_t count,
                            PyObject *keywords)
{
    struct sp_py_function *self = (struct sp_py_function *)object;
    vectorcallfunc call = sp_py_is_deep() ? call_deep
                          : PyFunction_Check(self->inner)
                              ? ((PyFunctionObject *)self->inner)->vectorcall
                              : PyObject_Vectorcall;
    sp_py_function_begin(self);
    sp_py_depth++;
    PyObject *result = call(self->inner, args, count, keywords);
    sp_py_depth--;
    if (self->records_outcome)
        sp_py_annotate_outcome(self, !result);
    sp_py_function_end(self);
    return result;
}

static PyObject *call_stepwise(PyObject *object, PyObject *const *args, size_t count,
                               PyObject *keywords)
{
    struct sp_py_function *self = (struct sp_py_function *)object;
    PyObject *result = PyObject_Vectorcall(self->inner, args, count, keywords);
    return result ? sp_py_generator_proxy(self, result, NULL) : NULL;
}

static PyObject *call_timed_and_stepwise(PyObject *object, PyObject *const *args, size_t count,
                                         PyObject *keywords)
{
    PyObject *result = call_timed(object, args, count, keywords);
    return result ? sp_py_generator_proxy((struct sp_py_function *)object, result, NULL) : NULL;
}

/* Apart from the three above, which it would slow down. */
static PyObject *call_described(PyObject *object, PyObject *const *args, size_t count,
                                PyObject *keywords)
{
    struct sp_py_function *self = (struct sp_py_function *)object;
    struct sp_py_recorder *recorder = self->region->recorder;
    if (!sp_py_is_recording(recorder))
        return self->plain_call(object, args, count, keywords);
    sp_py_lend_frames(SP_PY_OWN_FRAMES);
    SP_PY_OWNED PyObject *annotation = PyObject_Vectorcall(self->describe, args, count, keywords);
    sp_py_lend_frames(-SP_PY_OWN_FRAMES);
    if (!annotation)
        return NULL;
    PyObject *result;
    if (self->plain_call == call_stepwise) {
        result = PyObject_Vectorcall(self->inner, args, count, keywords);
    } else {
        PyObject *outer = sp_py_annotation_swap(recorder, Py_NewRef(annotation));
        result = call_timed(object, args, count, keywords);
        Py_DECREF(sp_py_annotation_swap(recorder, outer));
    }
    if (result && self->plain_call != call_timed)
        result = sp_py_generator_proxy(self, result, annotation);
    return result;
}

static PyObject *function_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"function", "region",         "time_call", "time_steps", "listeners",
                            "describe", "record_outcome", "options",   NULL};
    PyObject *inner;
    PyObject *region;
    int time_call;
    int time_steps;
    PyObject *listeners = NULL;
    PyObject *describe = Py_None;
    int records_outcome = false;
    PyObject *options = Py_None;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "OO!pp|O!OpO", names, &inner, &sp_py_region_type, &region, &time_call,
            &time_steps, &PyTuple_Type, &listeners, &describe, &records_outcome, &options))
        return NULL;
    struct sp_py_function *self = (struct sp_py_function *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->plain_call = !time_steps ? call_timed
                       : time_call ? call_timed_and_stepwise
                                   : call_stepwise;
    self->describe = describe == Py_None ? NULL : Py_NewRef(describe);
    self->call = self->describe ? call_described : self->plain_call;
    self->records_outcome = records_outcome;
    self->options = Py_NewRef(options);
    self->inner = Py_NewRef(inner);
    self->listeners = listeners && PyTuple_GET_SIZE(listeners) ? Py_NewRef(listeners) : NULL;
    self->region = (struct sp_py_region *)Py_NewRef(region);
    return (PyObject *)self;
}

/* __code__, __defaults__ and the like are the inner function's. */
static PyObject *function_get_attribute(PyObject *self, PyObject *name)
{
    return sp_py_own_or_inner_attribute(self, ((struct sp_py_function *)self)->inner, name);
}

static bool is_named(PyObject *name, const char *text)
{
    return PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, text) == 0;
}

/* The hook of pickle through which cloudpickle takes a function apart, to send its bare code. */
static bool is_asked_by_pickler(void)
{
    PyFrameObject *frame = PyEval_GetFrame();
    PyCodeObject *code = frame ? PyFrame_GetCode(frame) : NULL;
    bool is_hook = code && is_named(code->co_name, "reducer_override");
    Py_XDECREF(code);
    return is_hook;
}

/* Passing for a function keeps inspect and doctest working. */
static PyObject *function_get_class(PyObject *self, void *Py_UNUSED(closure))
{
    PyObject *inner = ((struct sp_py_function *)self)->inner;
    if (!PyFunction_Check(inner) && !Py_IS_TYPE(inner, &sp_py_function_type))
        return Py_NewRef(Py_TYPE(self));
    return is_asked_by_pickler()
               ? sp_py_call_in("scope_profiler._pickling", "class_for_pickler", self)
               : PyObject_GetAttrString(inner, "__class__");
}

/* Without this, pickle would give our attributes to the method of the inner object. */
static PyObject *function_set_state(PyObject *self, PyObject *attributes)
{
    SP_PY_OWNED PyObject *dict = PyObject_GenericGetDict(self, NULL);
    int status = dict ? PyDict_Update(dict, attributes) : -1;
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *function_repr(PyObject *self)
{
    return PyObject_Repr(((struct sp_py_function *)self)->inner);
}

static int function_traverse(PyObject *object, visitproc visit, void *arg)
{
    struct sp_py_function *self = (struct sp_py_function *)object;
    Py_VISIT(self->inner);
    Py_VISIT(self->region);
    Py_VISIT(self->listeners);
    Py_VISIT(self->describe);
    Py_VISIT(self->options);
    Py_VISIT(self->dict);
    return 0;
}

static void function_dealloc(PyObject *object)
{
    struct sp_py_function *self = (struct sp_py_function *)object;
    PyObject_GC_UnTrack(object);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    Py_XDECREF(self->dict);
    Py_XDECREF(self->describe);
    Py_XDECREF(self->listeners);
    Py_DECREF(self->options);
    Py_DECREF(self->inner);
    Py_DECREF(self->region);
    PyObject_GC_Del(object);
}

/* type() makes class or static methods of these three, but only if they are real functions. */
static PyObject *function_set_name(PyObject *self, PyObject *args)
{
    PyTypeObject *owner;
    PyObject *name;
    if (!PyArg_ParseTuple(args, "O!O", &PyType_Type, &owner, &name))
        return NULL;
    bool is_static = is_named(name, "__new__");
    if (!is_static && !is_named(name, "__init_subclass__") && !is_named(name, "__class_getitem__"))
        Py_RETURN_NONE;
    if (!owner->tp_dict || PyDict_GetItem(owner->tp_dict, name) != self)
        Py_RETURN_NONE;
    PyTypeObject *kind = is_static ? &PyStaticMethod_Type : &PyClassMethod_Type;
    SP_PY_OWNED PyObject *method = PyObject_CallOneArg((PyObject *)kind, self);
    int status = method ? PyType_Type.tp_setattro((PyObject *)owner, name, method) : -1;
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef function_methods[] = {
    {"__copy__", sp_py_same, METH_NOARGS, NULL},
    {"__deepcopy__", sp_py_same, METH_O, NULL},
    {"__reduce__", sp_py_reduce, METH_NOARGS, NULL},
    {"__setstate__", function_set_state, METH_O, NULL},
    {"__set_name__", function_set_name, METH_VARARGS, NULL},
    {0},
};

static PyMemberDef function_members[] = {
    {"_profiled_function", T_OBJECT, offsetof(struct sp_py_function, inner), READONLY, NULL},
    {"_profiled_region", T_OBJECT, offsetof(struct sp_py_function, region), READONLY, NULL},
    {"_profiled_options", T_OBJECT, offsetof(struct sp_py_function, options), READONLY, NULL},
    {0},
};

static PyGetSetDef function_properties[] = {
    {.name = "__class__", .get = function_get_class},
    {.name = "__dict__", .get = PyObject_GenericGetDict, .set = PyObject_GenericSetDict},
    {0},
};

PyTypeObject sp_py_function_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.ProfiledFunction",
    .tp_basicsize = sizeof(struct sp_py_function),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_new = function_new,
    .tp_dealloc = function_dealloc,
    .tp_traverse = function_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(struct sp_py_function, call),
    .tp_dictoffset = offsetof(struct sp_py_function, dict),
    .tp_weaklistoffset = offsetof(struct sp_py_function, weak_references),
    .tp_descr_get = sp_py_bind,
    .tp_getattro = function_get_attribute,
    .tp_repr = function_repr,
    .tp_methods = function_methods,
    .tp_members = function_members,
    .tp_getset = function_properties,
};
