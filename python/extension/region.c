#include "python/extension/region.h"

#include <structmember.h>

#include "python/extension/generator_blocks.h"
#include "python/extension/listeners.h"
#include "python/extension/text.h"

/* Tuples by region name. The runtime keeps one set of tags per name, for all managers. */
static PyObject *tags_by_name;

/* The innermost one that runs, also if it has called a function; or NULL. Each lends the thread its
 * exception state. So do coroutines, which have lanes of their own, and Cython's generators, for
 * which this reads another field of the object or of its collector's header. */
static inline const PyObject *running_generator(void)
{
    const _PyErr_StackItem *state = PyThreadState_Get()->exc_info;
    if (SP_LIKELY(!state->previous_item))
        return NULL;
    const PyObject *owner = (PyObject *)((char *)state - offsetof(PyGenObject, gi_exc_state));
    return owner->ob_type == &PyGen_Type || owner->ob_type == &PyAsyncGen_Type ? owner : NULL;
}

static SP_NOINLINE PyObject *enter_in_any_case(struct sp_py_region *self)
{
    if (self->recorder->must_notify)
        sp_py_notify_enter(self, NULL, NULL);
    if (sp_py_running_steps)
        sp_py_blocks_add(self);
    const PyObject *generator = running_generator();
    if (generator || sp_py_running_steps)
        self->was_in_generator = true;
    sp_py_region_begin(self, generator);
    return Py_NewRef(self);
}

static SP_NOINLINE PyObject *enter_among_tasks(struct sp_py_region *self)
{
    sp_py_region_begin(self, NULL);
    return Py_NewRef(self);
}

/* The other cases are apart, so that the common one saves no registers. */
static PyObject *region_enter(struct sp_py_region *self, PyObject *Py_UNUSED(ignored))
{
    if (PyThreadState_Get()->exc_info->previous_item || self->recorder->must_notify ||
        sp_py_running_steps)
        return enter_in_any_case(self);
    if (sp_py_may_have_tasks())
        return enter_among_tasks(self);
    sp_py_region_begin(self, NULL);
    return Py_NewRef(self);
}

static SP_NOINLINE PyObject *exit_in_any_case(struct sp_py_region *self)
{
    bool was_in_step = sp_py_running_steps && sp_py_blocks_remove(self);
    if (self->suspended > 0 && !was_in_step && (self->open == 0 || sp_py_task_is_idle())) {
        self->suspended--; /* an abandoned generator is being cleaned up */
        Py_RETURN_NONE;
    }
    sp_py_region_end(self, running_generator());
    if (self->recorder->must_notify)
        sp_py_notify_exit(self, NULL, NULL);
    Py_RETURN_NONE;
}

static PyObject *region_exit(struct sp_py_region *self, PyObject *const *Py_UNUSED(args),
                             Py_ssize_t Py_UNUSED(count))
{
    if (self->was_in_generator || self->recorder->must_notify || sp_py_running_steps)
        return exit_in_any_case(self);
    sp_py_region_end(self, NULL);
    Py_RETURN_NONE;
}

static PyMethodDef enter_method = {"__enter__", SP_PY_METHOD(region_enter), METH_NOARGS, NULL};
static PyMethodDef exit_method = {"__exit__", SP_PY_METHOD(region_exit), METH_FASTCALL, NULL};

/* A `with` statement binds two methods, and allocating those would be half of its cost. This
 * descriptor hands out the ones that the region keeps. */
struct kept_method {
    PyObject ob_base;
    PyObject *unbound;
    size_t offset;
};

static PyObject *kept_method_get(PyObject *object, PyObject *region, PyObject *Py_UNUSED(type))
{
    const struct kept_method *self = (struct kept_method *)object;
    if (!region || !Py_IS_TYPE(region, &sp_py_region_type))
        return Py_NewRef(self->unbound);
    return Py_NewRef(*(PyObject **)((char *)region + self->offset));
}

static PyTypeObject kept_method_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.KeptMethod",
    .tp_basicsize = sizeof(struct kept_method),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_descr_get = kept_method_get,
};

static int add_kept_method(PyMethodDef *method, size_t offset)
{
    struct kept_method *kept = PyObject_New(struct kept_method, &kept_method_type);
    if (!kept)
        return -1;
    kept->offset = offset;
    kept->unbound = PyDescr_NewMethod(&sp_py_region_type, method);
    PyObject *members = sp_py_region_type.tp_dict;
    int status =
        kept->unbound ? PyDict_SetItemString(members, method->ml_name, (PyObject *)kept) : -1;
    Py_DECREF(kept);
    PyType_Modified(&sp_py_region_type);
    return status;
}

int sp_py_region_start(void)
{
    if (sp_py_ready(&kept_method_type) < 0 || sp_py_ready(&sp_py_region_type) < 0 ||
        add_kept_method(&enter_method, offsetof(struct sp_py_region, enter)) < 0 ||
        add_kept_method(&exit_method, offsetof(struct sp_py_region, exit)) < 0)
        return -1;
    tags_by_name = PyDict_New();
    return tags_by_name ? 0 : -1;
}

static PyObject *calling_file(int *line)
{
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame)
        return PyUnicode_FromString("");
    PyCodeObject *code = PyFrame_GetCode(frame);
    PyObject *file = Py_NewRef(code->co_filename);
    Py_DECREF(code);
    *line = PyFrame_GetLineNumber(frame);
    return file;
}

PyObject *sp_py_region_create(struct sp_py_recorder *recorder, PyObject *name, PyObject *file,
                              int line)
{
    PyObject *object = PyType_GenericAlloc(&sp_py_region_type, 0);
    if (!object)
        return NULL;
    struct sp_py_region *self = (struct sp_py_region *)object;
    self->recorder = (struct sp_py_recorder *)Py_NewRef(recorder);
    self->name = Py_NewRef(name);
    self->functions = PyList_New(0);
    self->enter = self->functions ? PyCFunction_New(&enter_method, object) : NULL;
    self->exit = self->enter ? PyCFunction_New(&exit_method, object) : NULL;
    self->line = line;
    self->file = !self->exit ? NULL : file ? Py_NewRef(file) : calling_file(&self->line);
    if (!self->file || !sp_py_register(sp_region_at, name, self->file, self->line, &self->id))
        Py_CLEAR(object);
    return object;
}

/* True for the same literal as last time, which is what a loop gives. */
static bool is_identical(PyObject *known, PyObject *tags)
{
    if (!PyList_CheckExact(tags) && !PyTuple_CheckExact(tags))
        return false;
    Py_ssize_t count = PyTuple_GET_SIZE(known);
    if (PySequence_Fast_GET_SIZE(tags) != count)
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if (PySequence_Fast_GET_ITEM(tags, i) != PyTuple_GET_ITEM(known, i))
            return false;
    return true;
}

static int check_same_tags(PyObject *name, PyObject *known, PyObject *given)
{
    SP_PY_OWNED PyObject *known_set = PyFrozenSet_New(known);
    SP_PY_OWNED PyObject *given_set = known_set ? PyFrozenSet_New(given) : NULL;
    int same = given_set ? PyObject_RichCompareBool(known_set, given_set, Py_EQ) : -1;
    if (same == 0)
        PyErr_Format(PyExc_ValueError, "region %R has the tags %R, so it cannot get %R", name,
                     known, given);
    return same == 1 ? 0 : -1;
}

static int set_tags(const struct sp_py_region *region, PyObject *tags)
{
    if (PyTuple_GET_SIZE(tags) == 0 && !PyDict_GetItem(tags_by_name, region->name))
        return 0;
    SP_PY_OWNED PyObject *joined = sp_py_join_tags(tags);
    int status = joined ? PyDict_SetItem(tags_by_name, region->name, tags) : -1;
    if (status == 0)
        sp_library.region_retag(region->id, PyBytes_AS_STRING(joined));
    return status;
}

int sp_py_region_tag(struct sp_py_region *region, PyObject *tags)
{
    PyObject *known = PyDict_GetItem(tags_by_name, region->name);
    bool may_retag = region->may_retag;
    region->may_retag = false;
    if (known && is_identical(known, tags))
        return 0;
    SP_PY_OWNED PyObject *given = sp_py_parse_tags(tags);
    if (!given)
        return -1;
    /* Iterating over the tags may have let another thread run. */
    known = PyDict_GetItem(tags_by_name, region->name);
    return known && !may_retag ? check_same_tags(region->name, known, given)
                               : set_tags(region, given);
}

/* A closure made in a loop is a new function each time, but the same code. */
static bool is_same_function(PyObject *known, PyObject *given)
{
    if (PyMethod_Check(known) && PyMethod_Check(given))
        return is_same_function(PyMethod_GET_FUNCTION(known), PyMethod_GET_FUNCTION(given));
    return known == given || (PyFunction_Check(known) && PyFunction_Check(given) &&
                              PyFunction_GET_CODE(known) == PyFunction_GET_CODE(given));
}

int sp_py_region_add_functions(struct sp_py_region *region, PyObject *functions)
{
    SP_PY_OWNED PyObject *given =
        PySequence_Fast(functions, "functions must be a list of functions");
    int status = given ? 0 : -1;
    for (Py_ssize_t i = 0; status == 0 && i < PySequence_Fast_GET_SIZE(given); i++) {
        PyObject *function = PySequence_Fast_GET_ITEM(given, i);
        bool is_known = false;
        for (Py_ssize_t k = 0; !is_known && k < PyList_GET_SIZE(region->functions); k++)
            is_known = is_same_function(PyList_GET_ITEM(region->functions, k), function);
        status = is_known ? 0 : PyList_Append(region->functions, function);
    }
    return status;
}

static PyObject *region_get_tags(PyObject *self, void *Py_UNUSED(closure))
{
    PyObject *tags = PyDict_GetItem(tags_by_name, ((struct sp_py_region *)self)->name);
    return tags ? Py_NewRef(tags) : PyTuple_New(0);
}

/* What looks at the recorded calls is in Python. */
static PyObject *region_get_attribute(PyObject *self, PyObject *name)
{
    PyObject *value = PyObject_GenericGetAttr(self, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return value;
    PyErr_Clear();
    SP_PY_OWNED PyObject *module = PyImport_ImportModule("scope_profiler.compat.live_regions");
    return module ? PyObject_CallMethod(module, "attribute", "OO", self, name) : NULL;
}

static PyObject *region_repr(PyObject *self)
{
    return PyUnicode_FromFormat("<region %R>", ((struct sp_py_region *)self)->name);
}

static int region_traverse(PyObject *object, visitproc visit, void *arg)
{
    struct sp_py_region *self = (struct sp_py_region *)object;
    Py_VISIT(self->recorder);
    Py_VISIT(self->functions);
    Py_VISIT(self->enter);
    Py_VISIT(self->exit);
    return 0;
}

static int region_clear(PyObject *object)
{
    struct sp_py_region *self = (struct sp_py_region *)object;
    Py_CLEAR(self->enter);
    Py_CLEAR(self->exit);
    return 0;
}

static void region_dealloc(PyObject *object)
{
    struct sp_py_region *self = (struct sp_py_region *)object;
    PyObject_GC_UnTrack(object);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    region_clear(object);
    Py_DECREF(self->recorder);
    Py_DECREF(self->name);
    Py_XDECREF(self->functions);
    Py_XDECREF(self->file);
    PyObject_GC_Del(object);
}

static PyObject *would_record(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    const struct sp_py_region *region = (struct sp_py_region *)self;
    return PyBool_FromLong(sp_library.run_would_record(region->recorder->run, region->id));
}

/* There is one for each name, so an object that keeps it can be copied. */
static PyMethodDef region_methods[] = {
    {"__copy__", sp_py_same, METH_NOARGS, NULL},
    {"__deepcopy__", sp_py_same, METH_O, NULL},
    {"__reduce__", sp_py_reduce, METH_NOARGS, NULL},
    {"_would_record", would_record, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef region_members[] = {
    {"region_name", T_OBJECT_EX, offsetof(struct sp_py_region, name), READONLY, NULL},
    {"functions", T_OBJECT_EX, offsetof(struct sp_py_region, functions), READONLY, NULL},
    {"source_file", T_OBJECT_EX, offsetof(struct sp_py_region, file), READONLY, NULL},
    {"source_lineno", T_INT, offsetof(struct sp_py_region, line), READONLY, NULL},
    {"_is_registered", T_BOOL, offsetof(struct sp_py_region, is_registered), READONLY, NULL},
    {"_recorder", T_OBJECT_EX, offsetof(struct sp_py_region, recorder), READONLY, NULL},
    {0},
};

static PyGetSetDef region_properties[] = {{.name = "tags", .get = region_get_tags}, {0}};

PyTypeObject sp_py_region_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.ProfileRegion",
    .tp_doc = "Times a `with` block. Re-entrant and thread-safe.",
    .tp_basicsize = sizeof(struct sp_py_region),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_dealloc = region_dealloc,
    .tp_traverse = region_traverse,
    .tp_clear = region_clear,
    .tp_getattro = region_get_attribute,
    .tp_repr = region_repr,
    .tp_weaklistoffset = offsetof(struct sp_py_region, weak_references),
    .tp_methods = region_methods,
    .tp_members = region_members,
    .tp_getset = region_properties,
};
