/* scope_profiler._core: all of the Python package that runs once per region call, and its way to
 * the journal reader.
 *
 * Every function needs the GIL, which also guards every field. One that returns NULL or -1 has
 * set a Python exception. */
#ifndef SP_PYTHON_CORE_H
#define SP_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stddef.h>

#include "runtime/bindings.h"
#include "runtime/concurrency.h"
#include "runtime/steering.h"

#if PY_VERSION_HEX < 0x030A0000 || defined(Py_GIL_DISABLED)
#error "scope-profiler needs CPython 3.10 or newer, with the GIL"
#endif

/* Python's tables hold functions of several signatures under one type. */
#define SP_PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* clang-format takes the bare macro, which ends in a comma, for part of the next field. */
#define SP_PY_TYPE_HEAD .ob_base = {.ob_base = PyObject_HEAD_INIT(NULL).ob_size = 0}

enum { SP_PY_CACHE_BITS = 8 };

/* What one ProfileManager records with. */
struct sp_py_recorder {
    PyObject ob_base;
    struct sp_run *run;      /* or NULL */
    bool is_default;         /* it shares its run with sp_begin() and sp_end() */
    bool has_written;        /* `run` was written at least once */
    bool has_root;           /* its latest run is a session */
    PyObject *regions;       /* dict by name */
    PyObject *observers;     /* tuple, or NULL for none */
    bool is_watched;         /* it has observers or `annotation` */
    PyObject *annotation;    /* ContextVar of the current one; NULL until metadata is first used */
    PyObject *on_new_region; /* callable, or NULL or None */
    PyObject *kept_results;  /* of a run in memory; NULL or None otherwise */
    uint64_t *written_calls; /* by region id, since the run opened */
    size_t written_calls_length;
    /* Finds a region by the address of its name, which is the same on each pass of a loop. */
    struct sp_py_cached_region {
        PyObject *name, *region;
    } cache[1 << SP_PY_CACHE_BITS];
};

struct sp_py_region {
    PyObject ob_base;
    struct sp_py_recorder *recorder;
    int id;
    bool was_recorded;      /* one of the open entries reached a run */
    Py_ssize_t open;        /* entries not yet left, over all threads */
    Py_ssize_t suspended;   /* entries that wait in a suspended generator */
    PyObject *enter, *exit; /* the bound methods */
    PyObject *name;
    PyObject *functions; /* list */
    PyObject *file;
    int line;
    bool is_registered; /* asked for since the run opened */
    bool is_lasting;    /* registered in every run, as a decorated function's is */
    bool may_retag;     /* its tags are those of an earlier run */
};

/* What @profile puts in a function's place. */
struct sp_py_function {
    PyObject ob_base;
    vectorcallfunc call, plain_call; /* with metadata, and without */
    PyObject *inner;
    struct sp_py_region *region;
    PyObject *observers; /* tuple, or NULL for none */
    PyObject *describe;  /* makes a call's annotation of its arguments; or NULL */
    bool records_outcome;
    PyObject *dict, *weak_references;
};

extern PyTypeObject sp_py_recorder_type, sp_py_region_type, sp_py_function_type;

/* tasks.c and task_hooks.c */

int sp_py_tasks_prepare(void);
int sp_py_task_hooks_add(PyObject *module);

/* The task that opens a run records on its thread's lane, as it does in a notebook. */
void sp_py_tasks_host(const struct sp_py_recorder *recorder);
void sp_py_tasks_unhost(const struct sp_py_recorder *recorder);

/* Whether a task runs that has no open call, like one that a loop closes an async generator in. */
bool sp_py_task_is_idle(void);

/* sys.modules, and its size when it last had none of asyncio, Trio and greenlet; or -1. */
extern __attribute__((visibility("hidden"))) PyObject *sp_py_modules;
extern __attribute__((visibility("hidden"))) Py_ssize_t sp_py_modules_without_tasks;
bool sp_py_tasks_catch_up(void);

/* Comes before each begin and end, so that it reaches the lane of the task or greenlet that runs.
 * If it returns true, sp_task_settle() must follow an end. Keeps the current exception. */
static inline bool sp_py_follow_tasks(void)
{
    return __builtin_expect(PyDict_GET_SIZE(sp_py_modules) != sp_py_modules_without_tasks, 0) &&
           sp_py_tasks_catch_up();
}

static inline void sp_py_region_begin(struct sp_py_region *region)
{
    sp_py_follow_tasks();
    const struct sp_py_recorder *recorder = region->recorder;
    int status =
        recorder->is_default ? sp_begin(region->id) : sp_run_begin(recorder->run, region->id);
    region->was_recorded = status != SP_ERR_INACTIVE || (region->was_recorded && region->open > 0);
    region->open++;
}

/* A region that was entered before setup() is no unmatched end of the new run. */
static inline void sp_py_region_end(struct sp_py_region *region)
{
    if (region->open > 0) {
        region->open--;
        if (!region->was_recorded)
            return;
    }
    bool is_in_task = sp_py_follow_tasks();
    if (region->recorder->is_default)
        sp_end(region->id);
    else
        sp_run_end(region->recorder->run, region->id);
    if (is_in_task)
        sp_task_settle();
}

/* observers.c
 *
 * Call enter() or exit() of the recorder's observers and of `own`, a tuple or NULL. `function` is
 * NULL for a `with` block. They keep the current exception, and raise none. */

void sp_py_observe_enter(struct sp_py_region *region, PyObject *function, PyObject *own);
void sp_py_observe_exit(struct sp_py_region *region, PyObject *function, PyObject *own);

static inline void sp_py_function_begin(struct sp_py_function *function)
{
    if (function->observers || function->region->recorder->is_watched)
        sp_py_observe_enter(function->region, function->inner, function->observers);
    sp_py_region_begin(function->region);
}

static inline void sp_py_function_end(struct sp_py_function *function)
{
    sp_py_region_end(function->region);
    if (function->observers || function->region->recorder->is_watched)
        sp_py_observe_exit(function->region, function->inner, function->observers);
}

/* annotations.c
 *
 * An annotation is None, or a tuple that starts with the bytes of a JSON object. None of these
 * raises an exception, and all keep the current one. */

/* Hands the current annotation to the runtime. */
void sp_py_annotation_apply(struct sp_py_recorder *recorder);

/* Makes `annotation` current, and returns the one that was. Takes over the reference. */
PyObject *sp_py_annotation_swap(struct sp_py_recorder *recorder, PyObject *annotation);

/* Notes whether the call that is about to end has raised the current exception. */
void sp_py_annotate_outcome(const struct sp_py_function *function, bool has_failed);

/* steering.c: more methods of the recorder. */

int sp_py_steering_prepare(void);

static inline const struct sp_channel *sp_py_named(const struct sp_py_recorder *recorder)
{
    return recorder->is_default ? NULL : sp_run_channel(recorder->run);
}

static inline bool sp_py_is_recording(const struct sp_py_recorder *recorder)
{
    return recorder->run || (recorder->is_default ? sp_is_active() : sp_is_launched());
}

/* Makes the regions unregistered, but with `keep_lasting` not the lasting ones. */
void sp_py_forget_regions(struct sp_py_recorder *recorder, bool keep_lasting);

/* region.c */

int sp_py_region_prepare(void);

/* `name` is an exact str. `file` is a str, or NULL for the place of the calling Python code. */
PyObject *sp_py_region_create(struct sp_py_recorder *recorder, PyObject *name, PyObject *file,
                              int line);

/* Gives the region these tags, or checks them against those that it has. */
int sp_py_region_tag(struct sp_py_region *region, PyObject *tags);

int sp_py_region_add_functions(struct sp_py_region *region, PyObject *functions);

/* text.c */

/* The bytes that stand for a str in the runtime. Distinct strings give distinct bytes, and no NUL.
 */
PyObject *sp_py_encode(PyObject *text);

/* The way back. Bytes from C that are not UTF-8 are escaped. */
PyObject *sp_py_decode(const char *text);

/* A tuple of valid tags, from one str or an iterable of them. */
PyObject *sp_py_parse_tags(PyObject *tags);

/* The encoded, comma-separated form of such a tuple. */
PyObject *sp_py_join_tags(PyObject *tags);

/* lines.c; _core.pyi describes the last two. */

/* Gives regions get_stats() and print_stats(). */
int sp_py_lines_prepare(void);

PyObject *sp_py_count_line(PyObject *module, PyObject *arguments);
PyObject *sp_py_report(PyObject *module, PyObject *arguments);

/* formula.c; _core.pyi describes it. */

PyObject *sp_py_evaluate(PyObject *module, PyObject *arguments);

/* journals.c; _core.pyi describes both. */

PyObject *sp_py_open_journals(PyObject *module, PyObject *arguments);
PyObject *sp_py_switch(PyObject *module, PyObject *arguments);
PyObject *sp_py_read_rank(PyObject *module, PyObject *arguments);

/* steps.c */

int sp_py_steps_prepare(void);

/* Wraps a generator, coroutine or async generator so that it is timed when it runs.
 * Returns any other object as it is. Takes over the reference to `inner`. `annotation` is
 * that of its calls, or NULL. */
PyObject *sp_py_steps_wrap(struct sp_py_function *function, PyObject *inner, PyObject *annotation);

/* Not 0 while the call of an awaitable begins or ends, which is outside its coroutine's frame. */
extern _Thread_local int sp_py_timing_awaitables;

/* While any thread is inside such a step, `with` blocks report to these two, so that a block that
 * is held across a `yield` is suspended too. The second returns whether the step held it. */
extern Py_ssize_t sp_py_running_steps;
void sp_py_steps_hold(struct sp_py_region *region);
bool sp_py_steps_release(struct sp_py_region *region);

#endif
