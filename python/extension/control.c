/* The recorder's methods that control a run, or look at it. _core.pyi describes them. */
#include "python/extension/additions.h"

#include "python/extension/annotations.h"
#include "python/extension/recorder.h"
#include "python/extension/region.h"
#include "python/extension/text.h"
#include "runtime/journal/loading.h"
#include "runtime/journal/rank.h"

static struct sp_py_region *as_region(PyObject *object)
{
    if (Py_IS_TYPE(object, &sp_py_region_type))
        return (struct sp_py_region *)object;
    PyErr_Format(PyExc_TypeError, "%R is not a region", object);
    return NULL;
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
    PyObject *name = sp_py_decode(sp_region_name(region));
    PyObject *number = name ? PyLong_FromUnsignedLongLong(count) : NULL;
    int status = number ? PyDict_SetItem(calls, name, number) : -1;
    Py_XDECREF(name);
    Py_XDECREF(number);
    return status;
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
    const struct sp_py_region *region = as_region(object);
    PyObject *pairs = region ? PyByteArray_FromStringAndSize(NULL, 0) : NULL;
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

int sp_py_control_add(PyObject *Py_UNUSED(module))
{
    static PyMethodDef methods[] = {
        {"count_calls", SP_PY_METHOD(count_calls), METH_NOARGS, NULL},
        {"current_annotation", SP_PY_METHOD(current_annotation), METH_NOARGS, NULL},
        {"forget", SP_PY_METHOD(forget), METH_O, NULL},
        {"keep_source", SP_PY_METHOD(keep_source), METH_VARARGS, NULL},
        {"record_mpi_calls", SP_PY_METHOD(record_mpi_calls), METH_O, NULL},
        {"set_paused", SP_PY_METHOD(set_paused), METH_O, NULL},
        {"swap_annotation", SP_PY_METHOD(swap_annotation), METH_O, NULL},
        {"swap_run", SP_PY_METHOD(swap_run), METH_VARARGS, NULL},
        {"timeline", SP_PY_METHOD(timeline), METH_O, NULL},
        {0},
    };
    return sp_py_add_methods(&sp_py_recorder_type, methods);
}
