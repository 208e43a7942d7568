/* One manager's regions, and its run. _core.pyi describes the methods. The caller lets one thread
 * at a time open, write or close. */
#include "python/extension/objects.h"

#include <structmember.h>

#include "python/extension/annotations.h"
#include "python/extension/exceptions.h"
#include "python/extension/region.h"
#include "python/extension/text.h"
#include "runtime/journal/loading.h"

static void announce(const struct sp_py_recorder *self, PyObject *region)
{
    ((struct sp_py_region *)region)->is_registered = true;
    if (!self->on_new_region || self->on_new_region == Py_None)
        return;
    SP_PY_OWNED PyObject *hook = Py_NewRef(self->on_new_region);
    SP_PY_OWNED PyObject *result = PyObject_CallOneArg(hook, region);
    if (!result)
        sp_py_show_exception(hook);
}

/* Returns a borrowed reference: a region lives as long as its recorder. */
static PyObject *find_or_create(struct sp_py_recorder *self, PyObject *name, PyObject *file,
                                int line)
{
    if (!PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError, "a region's name must be a str, not %s",
                            Py_TYPE(name)->tp_name);
    SP_PY_OWNED PyObject *exact = PyUnicode_FromObject(name);
    if (!exact)
        return NULL;
    PyObject *region = PyDict_GetItem(self->regions, exact);
    if (!region) {
        SP_PY_OWNED PyObject *created = sp_py_region_create(self, exact, file, line);
        region = created ? PyDict_SetDefault(self->regions, exact, created) : NULL;
    }
    if (region && !((struct sp_py_region *)region)->is_registered)
        announce(self, region);
    return region;
}

static inline struct sp_py_cached_region *cache_slot(struct sp_py_recorder *self, PyObject *name)
{
    return &self->cache[(uintptr_t)name * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SP_PY_CACHE_BITS)];
}

enum { NAME, FUNCTIONS, TAGS, PARAMETER_COUNT };

static int parse_region_call(PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                             PyObject *values[PARAMETER_COUNT])
{
    static const char *const names[] = {"region_name", "functions", "tags"};
    for (Py_ssize_t i = 0; i < count && i < PARAMETER_COUNT; i++)
        values[i] = args[i];
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, i);
        int index = PARAMETER_COUNT - 1;
        while (index >= 0 && PyUnicode_CompareWithASCIIString(keyword, names[index]) != 0)
            index--;
        if (index < 0 || values[index]) {
            PyErr_Format(PyExc_TypeError, "region() got %s argument %R",
                         index < 0 ? "an unexpected keyword" : "multiple values for", keyword);
            return -1;
        }
        values[index] = args[count + i];
    }
    if (values[NAME] && count <= PARAMETER_COUNT)
        return 0;
    PyErr_SetString(PyExc_TypeError, "region() takes a name, and optionally functions and tags");
    return -1;
}

static PyObject *with_tags(PyObject *region, PyObject *tags)
{
    if (!region)
        return NULL;
    if (tags && tags != Py_None && sp_py_region_tag((struct sp_py_region *)region, tags) < 0)
        return NULL;
    return Py_NewRef(region);
}

/* Apart, so that the common call needs no stack frame. */
static SP_NOINLINE PyObject *any_region_call(struct sp_py_recorder *self, PyObject *const *args,
                                             Py_ssize_t count, PyObject *keywords)
{
    PyObject *values[PARAMETER_COUNT] = {0};
    if (parse_region_call(args, count, keywords, values) < 0)
        return NULL;
    PyObject *name = values[NAME];
    struct sp_py_cached_region *slot = cache_slot(self, name);
    PyObject *region = slot->name == name ? slot->region : find_or_create(self, name, NULL, -1);
    if (region && slot->name != name && PyUnicode_CheckExact(name)) {
        slot->region = region;
        Py_XSETREF(slot->name, Py_NewRef(name));
    }
    if (region && values[FUNCTIONS] && values[FUNCTIONS] != Py_None &&
        sp_py_region_add_functions((struct sp_py_region *)region, values[FUNCTIONS]) < 0)
        return NULL;
    return with_tags(region, values[TAGS]);
}

static PyObject *recorder_region(struct sp_py_recorder *self, PyObject *const *args,
                                 Py_ssize_t count, PyObject *keywords)
{
    if (count == 1 && !keywords) {
        const struct sp_py_cached_region *slot = cache_slot(self, args[0]);
        if (slot->name == args[0])
            return Py_NewRef(slot->region);
    }
    return any_region_call(self, args, count, keywords);
}

static PyObject *recorder_region_at(struct sp_py_recorder *self, PyObject *args)
{
    PyObject *name;
    PyObject *tags;
    PyObject *file;
    int line;
    int is_lasting = false;
    if (!PyArg_ParseTuple(args, "OOUi|p", &name, &tags, &file, &line, &is_lasting))
        return NULL;
    PyObject *region = with_tags(find_or_create(self, name, file, line), tags);
    if (region && is_lasting)
        ((struct sp_py_region *)region)->is_lasting = true;
    return region;
}

/* Without the GIL, because it waits while another thread writes any run. */
static void close_run(struct sp_py_recorder *self)
{
    struct sp_run *run = self->run;
    sp_py_tasks_unhost(self);
    self->run = NULL;
    self->has_written = false;
    PyThreadState *thread = PyEval_SaveThread();
    sp_library.run_close(run);
    PyEval_RestoreThread(thread);
}

static PyObject *recorder_close(struct sp_py_recorder *self, PyObject *Py_UNUSED(ignored))
{
    close_run(self);
    Py_RETURN_NONE;
}

static PyObject *recorder_open(struct sp_py_recorder *self, PyObject *args)
{
    PyObject *settings;
    int is_session;
    int is_quiet;
    if (!PyArg_ParseTuple(args, "O!pp", &PyTuple_Type, &settings, &is_session, &is_quiet))
        return NULL;
    if (self->run)
        return PyErr_Format(PyExc_RuntimeError, "a run is open");
    Py_ssize_t count = PyTuple_GET_SIZE(settings);
    const char *array[count + 1];
    array[count] = NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GET_ITEM(settings, i), "y", &array[i]))
            return NULL;
    unsigned flags = (self->is_default ? SP_RUN_DEFAULT : 0) | (is_quiet ? SP_RUN_QUIET : 0) |
                     (is_session ? SP_RUN_ROOT | SP_RUN_WRITE_AT_EXIT : 0);
    struct sp_error error = {""};
    struct sp_run *run = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int status = sp_library.run_open(array, flags, &run, &error);
    PyEval_RestoreThread(thread);
    if (status != SP_OK) {
        PyObject *kind = status == SP_ERR_INVALID_ARGUMENT ? PyExc_ValueError
                         : status == SP_ERR_IO             ? PyExc_OSError
                                                           : PyExc_RuntimeError;
        return PyErr_Format(kind, "%s", *error.text ? error.text : sp_error_string(status));
    }
    self->run = run;
    sp_py_tasks_host(self);
    return PyUnicode_DecodeFSDefault(sp_library.run_output(run));
}

static PyObject *recorder_address(struct sp_py_recorder *self, PyObject *is_needed_now)
{
    struct sp_run *run = self->run;
    PyThreadState *thread = PyEval_SaveThread();
    char *address = run ? sp_library.run_address(run, is_needed_now == Py_True) : NULL;
    PyEval_RestoreThread(thread);
    PyObject *text = PyUnicode_DecodeFSDefault(address ? address : "");
    free(address);
    return text;
}

static PyObject *recorder_join(struct sp_py_recorder *self, PyObject *address)
{
    const char *text = PyBytes_AsString(address);
    if (!text)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    struct sp_run *run = sp_library.run_join(text, self->is_default ? SP_RUN_DEFAULT : 0);
    PyEval_RestoreThread(thread);
    if (run) {
        close_run(self);
        self->run = run;
    }
    Py_RETURN_NONE;
}

static PyObject *recorder_write(struct sp_py_recorder *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"quiet", "alone", "last", "exit_status", NULL};
    int quiet;
    int alone;
    int last;
    int exit_status;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "pppi", names, &quiet, &alone, &last,
                                     &exit_status))
        return NULL;
    if (!self->run)
        return PyErr_Format(PyExc_RuntimeError, "no run is open");
    unsigned flags =
        (quiet ? SP_WRITE_QUIET : 0) | (alone ? SP_WRITE_ALONE : 0) | (last ? SP_WRITE_LAST : 0);
    struct sp_write_result result = {0};
    sp_library.run_count_calls(self->run, &self->written_calls, &self->written_calls_length);
    PyThreadState *thread = PyEval_SaveThread();
    int status = sp_library.run_write(self->run, flags, exit_status, &result);
    PyEval_RestoreThread(thread);
    self->has_written = true;
    return Py_BuildValue("NNNN", PyBool_FromLong(status != SP_OK), PyBool_FromLong(result.is_root),
                         PyBool_FromLong(result.written), PyUnicode_DecodeFSDefault(result.file));
}

static PyObject *recorder_set_listeners(struct sp_py_recorder *self, PyObject *listeners)
{
    if (!PyTuple_Check(listeners))
        return PyErr_Format(PyExc_TypeError, "listeners must be a tuple");
    Py_XSETREF(self->listeners, PyTuple_GET_SIZE(listeners) ? Py_NewRef(listeners) : NULL);
    self->must_notify = self->listeners || self->annotation;
    Py_RETURN_NONE;
}

static PyObject *recorder_is_active(struct sp_py_recorder *self, PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(self->is_default ? sp_is_active() : sp_py_is_recording(self));
}

static PyObject *set_paused(struct sp_py_recorder *self, PyObject *is_paused)
{
    sp_library.set_paused(sp_py_named(self), is_paused == Py_True);
    Py_RETURN_NONE;
}

static PyObject *record_mpi_calls(struct sp_py_recorder *self, PyObject *is_wanted)
{
    return PyBool_FromLong(
        self->run && sp_library.run_record_calls(self->run, SP_CLASS_MPI, is_wanted == Py_True));
}

static PyObject *swap_annotation(struct sp_py_recorder *self, PyObject *annotation)
{
    return sp_py_annotation_swap(self, Py_NewRef(annotation));
}

static PyObject *current_annotation(struct sp_py_recorder *self, PyObject *Py_UNUSED(ignored))
{
    PyObject *annotation;
    if (!self->annotation)
        Py_RETURN_NONE;
    return PyContextVar_Get(self->annotation, NULL, &annotation) < 0 ? NULL : annotation;
}

static PyObject *keep_source(struct sp_py_recorder *self, PyObject *args)
{
    struct sp_py_region *region;
    const char *text;
    if (!PyArg_ParseTuple(args, "O!y", &sp_py_region_type, &region, &text))
        return NULL;
    if (self->run)
        sp_library.run_keep_source(self->run, region->id, text);
    Py_RETURN_NONE;
}

static PyObject *forget(struct sp_py_recorder *recorder, PyObject *keep_lasting)
{
    PyObject *object;
    for (Py_ssize_t at = 0; PyDict_Next(recorder->regions, &at, NULL, &object);) {
        struct sp_py_region *region = (struct sp_py_region *)object;
        region->is_registered = keep_lasting == Py_True && region->is_lasting;
        region->may_retag = !region->is_lasting;
    }
    for (size_t i = 0; i < sizeof recorder->cache / sizeof *recorder->cache; i++)
        Py_CLEAR(recorder->cache[i].name);
    free(recorder->written_calls);
    recorder->written_calls = NULL;
    recorder->written_calls_length = 0;
    Py_CLEAR(recorder->kept_results);
    Py_RETURN_NONE;
}

static int add_calls(PyObject *calls, int region, uint64_t count)
{
    SP_PY_OWNED PyObject *name = sp_py_decode(sp_region_name(region));
    SP_PY_OWNED PyObject *number = name ? PyLong_FromUnsignedLongLong(count) : NULL;
    return number ? PyDict_SetItem(calls, name, number) : -1;
}

static PyObject *count_calls(struct sp_py_recorder *self, PyObject *Py_UNUSED(ignored))
{
    size_t length = self->written_calls_length;
    uint64_t *counts = calloc(length + 1, sizeof *counts);
    if (!counts)
        return PyErr_NoMemory();
    if (length > 0)
        memcpy(counts, self->written_calls, length * sizeof *counts);
    bool is_live = self->run || length == 0;
    bool is_counted = !is_live || sp_library.run_count_calls(self->run, &counts, &length) == SP_OK;
    PyObject *calls = is_counted ? PyDict_New() : PyErr_NoMemory();
    if (calls && self->has_root)
        Py_SETREF(calls, Py_BuildValue("{si}", SP_ROOT_REGION, 1));
    for (size_t region = 0; calls && region < length; region++)
        if (counts[region] > 0 && add_calls(calls, (int)region, counts[region]) < 0)
            Py_CLEAR(calls);
    free(counts);
    return calls;
}

struct wanted_events {
    PyObject *pairs;
    const struct sp_rank_lane *lane;
    const char *name;
};

static int add_events(const struct sp_event *events, size_t count, void *context)
{
    const struct wanted_events *wanted = context;
    for (const struct sp_event *event = events; event < events + count; event++) {
        int64_t pair[] = {event->start_ns, event->duration_ns};
        Py_ssize_t size = PyByteArray_GET_SIZE(wanted->pairs);
        if (strcmp(wanted->lane->paths[event->path].region->name, wanted->name) != 0)
            continue;
        if (PyByteArray_Resize(wanted->pairs, size + (Py_ssize_t)sizeof pair) < 0)
            return -1;
        memcpy(PyByteArray_AS_STRING(wanted->pairs) + size, pair, sizeof pair);
    }
    return 0;
}

static int add_lane_events(PyObject *pairs, const struct sp_rank_lane *lane, const char *name)
{
    struct sp_error error;
    if (sp_events_visit(lane, lane->event_count, add_events,
                        &(struct wanted_events){pairs, lane, name}, &error) < 0 &&
        !PyErr_Occurred())
        PyErr_Format(PyExc_OSError, "%s", error.text);
    return PyErr_Occurred() ? -1 : 0;
}

static PyObject *timeline(struct sp_py_recorder *self, PyObject *object)
{
    static struct sp_run_folder folder; /* large, and guarded by the GIL */
    const struct sp_py_region *region;
    if (!PyArg_Parse(object, "O!", &sp_py_region_type, &region))
        return NULL;
    PyObject *pairs = PyByteArray_FromStringAndSize(NULL, 0);
    int number;
    if (!pairs || !sp_library.run_journals(self->run, &folder, &number))
        return pairs;
    SP_LINKED_OWN_WORK_SCOPE;
    struct sp_error error;
    struct sp_rank *rank = sp_rank_load(&folder, number, SP_RANK_WITH_EVENTS, &error);
    if (!rank)
        Py_SETREF(pairs, PyErr_Format(PyExc_OSError, "%s", error.text));
    for (size_t i = 0; rank && pairs && i < rank->lane_count; i++)
        if (rank->lanes[i].event_count > 0 &&
            add_lane_events(pairs, &rank->lanes[i], sp_region_name(region->id)) < 0)
            Py_CLEAR(pairs);
    sp_rank_destroy(rank);
    return pairs;
}

static PyObject *swap_run(struct sp_py_recorder *self, PyObject *args)
{
    struct sp_py_recorder *other;
    if (!PyArg_ParseTuple(args, "O!", &sp_py_recorder_type, &other))
        return NULL;
    struct sp_run *run = self->run;
    bool has_written = self->has_written;
    self->run = other->run;
    self->has_written = other->has_written;
    other->run = run;
    other->has_written = has_written;
    Py_RETURN_NONE;
}

static PyObject *recorder_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"is_default", NULL};
    int is_default;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "p", names, &is_default))
        return NULL;
    struct sp_py_recorder *self = (struct sp_py_recorder *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->is_default = is_default;
    self->regions = PyDict_New();
    self->locks = self->regions ? PyDict_New() : NULL;
    if (!self->locks)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static int recorder_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((struct sp_py_recorder *)self)->manager);
    Py_VISIT(((struct sp_py_recorder *)self)->regions);
    Py_VISIT(((struct sp_py_recorder *)self)->listeners);
    Py_VISIT(((struct sp_py_recorder *)self)->on_new_region);
    Py_VISIT(((struct sp_py_recorder *)self)->kept_results);
    return 0;
}

static void recorder_dealloc(PyObject *object)
{
    struct sp_py_recorder *self = (struct sp_py_recorder *)object;
    PyObject_GC_UnTrack(object);
    /* A run that was never written stays open, so that its journal outlives the process. */
    if (self->has_written)
        close_run(self);
    for (size_t i = 0; i < sizeof self->cache / sizeof *self->cache; i++)
        Py_XDECREF(self->cache[i].name);
    Py_XDECREF(self->manager);
    Py_XDECREF(self->regions);
    Py_XDECREF(self->locks);
    Py_XDECREF(self->listeners);
    Py_XDECREF(self->annotation);
    Py_XDECREF(self->on_new_region);
    Py_XDECREF(self->kept_results);
    free(self->written_calls);
    PyObject_GC_Del(object);
}

static PyMethodDef recorder_methods[] = {
    {"region", SP_PY_METHOD(recorder_region), METH_FASTCALL | METH_KEYWORDS,
     "region($self, /, region_name, functions=None, tags=None)\n--\n\n"
     "Returns the context manager that times the region of this name."},
    {"count_calls", SP_PY_METHOD(count_calls), METH_NOARGS, NULL},
    {"current_annotation", SP_PY_METHOD(current_annotation), METH_NOARGS, NULL},
    {"forget", SP_PY_METHOD(forget), METH_O, NULL},
    {"keep_source", SP_PY_METHOD(keep_source), METH_VARARGS, NULL},
    {"record_mpi_calls", SP_PY_METHOD(record_mpi_calls), METH_O, NULL},
    {"set_paused", SP_PY_METHOD(set_paused), METH_O, NULL},
    {"swap_annotation", SP_PY_METHOD(swap_annotation), METH_O, NULL},
    {"swap_run", SP_PY_METHOD(swap_run), METH_VARARGS, NULL},
    {"timeline", SP_PY_METHOD(timeline), METH_O, NULL},
    {"region_at", SP_PY_METHOD(recorder_region_at), METH_VARARGS, NULL},
    {"open", SP_PY_METHOD(recorder_open), METH_VARARGS, NULL},
    {"address", SP_PY_METHOD(recorder_address), METH_O, NULL},
    {"join", SP_PY_METHOD(recorder_join), METH_O, NULL},
    {"__reduce__", sp_py_reduce, METH_NOARGS, NULL},
    {"write", SP_PY_METHOD(recorder_write), METH_VARARGS | METH_KEYWORDS, NULL},
    {"set_listeners", SP_PY_METHOD(recorder_set_listeners), METH_O, NULL},
    {"close", SP_PY_METHOD(recorder_close), METH_NOARGS, NULL},
    {"is_active", SP_PY_METHOD(recorder_is_active), METH_NOARGS,
     "is_active($self, /)\n--\n\nWhether regions are being recorded."},
    {0},
};

static PyMemberDef recorder_members[] = {
    {"manager", T_OBJECT, offsetof(struct sp_py_recorder, manager), 0, NULL},
    {"regions", T_OBJECT, offsetof(struct sp_py_recorder, regions), READONLY, NULL},
    {"locks", T_OBJECT, offsetof(struct sp_py_recorder, locks), READONLY, NULL},
    {"listeners", T_OBJECT, offsetof(struct sp_py_recorder, listeners), READONLY, NULL},
    {"on_new_region", T_OBJECT, offsetof(struct sp_py_recorder, on_new_region), 0, NULL},
    {"has_root", T_BOOL, offsetof(struct sp_py_recorder, has_root), 0, NULL},
    {"kept_results", T_OBJECT, offsetof(struct sp_py_recorder, kept_results), 0, NULL},
    {0},
};

PyTypeObject sp_py_recorder_type = {
    SP_PY_TYPE_HEAD,
    .tp_name = "scope_profiler._core.Recorder",
    .tp_basicsize = sizeof(struct sp_py_recorder),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = recorder_new,
    .tp_dealloc = recorder_dealloc,
    .tp_traverse = recorder_traverse,
    .tp_methods = recorder_methods,
    .tp_members = recorder_members,
};
