/* The runtime's journal reader, which reads no events here, and the switch, for Python. */
#include "python/extension/additions.h"

#include "runtime/journal/loading.h"
#include "runtime/journal/rank.h"
#include "runtime/journal/switch.h"
#include "runtime/run/node_folder.h"

static PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

static PyObject *raise_error(PyObject *type, const struct sp_error *error)
{
    SP_PY_OWNED PyObject *text = PyUnicode_DecodeFSDefault(error->text);
    if (text)
        PyErr_SetObject(type, text);
    return NULL;
}

/* Python keeps the folder as its bytes. */
static PyObject *open_journals(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *output;
    const char *id;
    if (!PyArg_ParseTuple(arguments, "yy", &output, &id))
        return NULL;
    SP_PY_OWNED PyObject *bytes = PyBytes_FromStringAndSize(NULL, sizeof(struct sp_run_folder));
    if (!bytes)
        return NULL;
    struct sp_run_folder *folder = (struct sp_run_folder *)PyBytes_AS_STRING(bytes);
    struct sp_error error;
    PyThreadState *thread = PyEval_SaveThread();
    int status = sp_run_folder_open(folder, output, *id ? id : NULL, &error);
    PyEval_RestoreThread(thread);
    if (status < 0)
        return raise_error(errno == ENOENT ? PyExc_FileNotFoundError : PyExc_OSError, &error);
    return Py_BuildValue(
        "ONNiLNNNi", bytes, decode(folder->id), decode(folder->job_key), folder->rank_count,
        (long long)folder->created_ns, decode(folder->options.label),
        PyUnicode_DecodeFSDefault(folder->options.journal_dir),
        PyUnicode_DecodeFSDefault(folder->local), sp_node_folder_copy_period_ms(folder));
}

static PyObject *switch_journal(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *journal;
    int is_off;
    if (!PyArg_ParseTuple(arguments, "yp", &journal, &is_off))
        return NULL;
    struct sp_error error;
    PyThreadState *thread = PyEval_SaveThread();
    enum sp_switch_result result = sp_switch_journal(journal, is_off, &error);
    PyEval_RestoreThread(thread);
    if (result == SP_SWITCH_FAILED)
        return raise_error(PyExc_OSError, &error);
    if (result == SP_SWITCH_OUT_OF_REACH)
        Py_RETURN_NONE;
    return PyBool_FromLong(result == SP_SWITCH_CHANGED);
}

/* A running lane moves on while it is read, so several children of a path may seem open. The one
 * that was entered last is. Returns -1 if there is none. */
static int32_t open_child(const struct sp_rank_lane *lane, int32_t parent)
{
    int32_t found = -1;
    for (int32_t i = parent + 1; i < (int32_t)lane->path_count; i++) {
        const struct sp_path *path = &lane->paths[i];
        if (path->parent == parent && path->open &&
            (found < 0 || path->open_since_ns > lane->paths[found].open_since_ns))
            found = i;
    }
    return found;
}

/* In a task or another process, the outer paths only place the others, and are never open. */
static int32_t outermost_open(const struct sp_rank_lane *lane)
{
    int32_t found = open_child(lane, -1);
    for (size_t i = 0; found < 0 && i < lane->path_count; i++)
        if (lane->paths[i].calls == 0 && !lane->paths[i].open)
            found = open_child(lane, (int32_t)i);
    return found;
}

static PyObject *describe_stack(const struct sp_rank_lane *lane)
{
    PyObject *stack = PyList_New(0);
    for (int32_t i = outermost_open(lane); stack && i >= 0; i = open_child(lane, i)) {
        const struct sp_path *path = &lane->paths[i];
        sp_py_append(
            &stack, Py_BuildValue("NNLK", decode(path->region->name), decode(path->region->tags),
                                  (long long)path->open_since_ns, (unsigned long long)path->calls));
    }
    return stack;
}

static PyObject *describe_lanes(const struct sp_rank *rank)
{
    PyObject *lanes = PyList_New(0);
    for (size_t i = 0; lanes && i < rank->lane_count; i++) {
        const struct sp_rank_lane *lane = &rank->lanes[i];
        if (outermost_open(lane) >= 0)
            sp_py_append(&lanes,
                         Py_BuildValue("siiN", sp_lane_kind_name(lane->kind), (int)lane->pid,
                                       (int)lane->tid, describe_stack(lane)));
    }
    return lanes;
}

static unsigned long long count_steps(const struct sp_rank *rank)
{
    unsigned long long steps = 0;
    for (size_t i = 0; i < rank->lane_count; i++)
        for (size_t at = 0; at < rank->lanes[i].path_count; at++)
            steps += 2 * rank->lanes[i].paths[at].calls + rank->lanes[i].paths[at].open;
    return steps;
}

static PyObject *describe_rank(const struct sp_rank *rank)
{
    static const char *const properties[] = {"host", "job_id", "step_id", "job_name", "user"};
    PyObject *fields = Py_BuildValue(
        "{si ss sN sN sN sN si sL sL sK sN}", "rank", rank->rank, "status",
        sp_rank_status_name(rank->status), "running", PyBool_FromLong(rank->running), "may_change",
        PyBool_FromLong(rank->may_change), "damaged", PyBool_FromLong(rank->damaged), "lags",
        PyBool_FromLong(rank->lags), "exit_status", rank->exit_status, "start_ns",
        (long long)rank->start_ns, "end_ns", (long long)rank->end_ns, "steps", count_steps(rank),
        "lanes", describe_lanes(rank));
    for (size_t i = 0; fields && i < sizeof properties / sizeof *properties; i++) {
        SP_PY_OWNED PyObject *value = decode(sp_rank_property(rank, properties[i]));
        if (!value || PyDict_SetItemString(fields, properties[i], value) < 0)
            Py_CLEAR(fields);
    }
    return fields;
}

static PyObject *read_rank(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct sp_run_folder *folder;
    Py_ssize_t size;
    int number;
    if (!PyArg_ParseTuple(arguments, "y#i", &folder, &size, &number))
        return NULL;
    if (size != sizeof *folder)
        return PyErr_Format(PyExc_TypeError, "the folder must come from open_journals()");
    struct sp_error error;
    PyThreadState *thread = PyEval_SaveThread();
    struct sp_rank *rank = sp_rank_load(folder, number, SP_RANK_WITHOUT_EVENTS, &error);
    PyEval_RestoreThread(thread);
    PyObject *result = rank ? describe_rank(rank) : raise_error(PyExc_OSError, &error);
    sp_rank_destroy(rank);
    return result;
}

PyMethodDef sp_py_journal_functions[] = {
    {"open_journals", open_journals, METH_VARARGS, NULL},
    {"read_rank", read_rank, METH_VARARGS, NULL},
    {"switch", switch_journal, METH_VARARGS, NULL},
    {0},
};
