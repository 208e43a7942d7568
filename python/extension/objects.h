/* The extension's objects, and how a call of a region reaches the runtime. */
#ifndef SP_PYTHON_OBJECTS_H
#define SP_PYTHON_OBJECTS_H

#include "python/extension/tasks.h"
#include "runtime/internal/link.h"

enum { SP_PY_CACHE_BITS = 8 };

/* What one ProfileManager records with. */
struct sp_py_recorder {
    PyObject ob_base;
    struct sp_run *run;      /* or NULL */
    bool is_default;         /* it shares its run with sp_begin() and sp_end() */
    bool has_written;        /* `run` was written at least once */
    bool has_root;           /* its latest run is a session */
    PyObject *manager;       /* or NULL */
    PyObject *regions;       /* dict by name */
    PyObject *locks;         /* dict, for recording/run.py */
    PyObject *listeners;     /* tuple, or NULL for none */
    bool must_notify;        /* it has listeners or `annotation` */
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
    bool was_in_generator;  /* one of its blocks was, so an end must ask which one runs */
    Py_ssize_t open;        /* entries not yet left, over all threads */
    Py_ssize_t suspended;   /* entries that wait in a suspended generator */
    PyObject *enter, *exit; /* the bound methods */
    PyObject *name;
    PyObject *functions; /* list */
    PyObject *file, *weak_references;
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
    PyObject *listeners; /* tuple, or NULL for none */
    PyObject *describe;  /* makes a call's annotation of its arguments; or NULL */
    PyObject *options;   /* of the decorator, for pickling */
    bool records_outcome;
    PyObject *dict, *weak_references;
};

extern PyTypeObject sp_py_recorder_type, sp_py_region_type, sp_py_function_type;

static inline const struct sp_channel *sp_py_named(const struct sp_py_recorder *recorder)
{
    return recorder->is_default ? NULL : sp_library.run_channel(recorder->run);
}

static inline bool sp_py_is_recording(const struct sp_py_recorder *recorder)
{
    return recorder->run || (recorder->is_default ? sp_is_active() : sp_library.is_launched());
}

/* Follows the tasks. While there are any, the recorder would otherwise look for them again. */
static SP_INLINE bool sp_py_is_among_tasks(bool *is_in_task)
{
    if (!sp_py_may_have_tasks())
        return false;
    *is_in_task = sp_py_tasks_catch_up();
    return PyDict_GET_SIZE(sp_py_tasks) > 0;
}

/* `generator` is the one that is running, or NULL. */
static SP_INLINE int sp_py_begin(const struct sp_py_recorder *recorder, int region,
                                 const PyObject *generator)
{
    bool is_in_task;
    if (sp_py_is_among_tasks(&is_in_task) || generator)
        return sp_library.call_begin(sp_py_named(recorder), region, generator);
    return SP_LIKELY(recorder->is_default) ? sp_begin(region)
                                           : sp_library.run_begin(recorder->run, region);
}

static SP_INLINE void sp_py_end(const struct sp_py_recorder *recorder, int region,
                                const PyObject *generator)
{
    bool is_in_task = false;
    if (sp_py_is_among_tasks(&is_in_task) || generator)
        sp_library.call_end(sp_py_named(recorder), region, generator);
    else if (SP_LIKELY(recorder->is_default))
        sp_end(region);
    else
        sp_library.run_end(recorder->run, region);
    if (is_in_task)
        sp_library.task_settle();
}

static inline void sp_py_region_begin(struct sp_py_region *region, const PyObject *generator)
{
    int status = sp_py_begin(region->recorder, region->id, generator);
    if (SP_LIKELY(status != SP_ERR_INACTIVE))
        region->was_recorded = true;
    else if (region->open == 0)
        region->was_recorded = false;
    region->open++;
}

/* A region that was entered before setup() is no unmatched end of the new run. */
static inline void sp_py_region_end(struct sp_py_region *region, const PyObject *generator)
{
    if (region->open > 0) {
        region->open--;
        if (!region->was_recorded)
            return;
    }
    sp_py_end(region->recorder, region->id, generator);
}

#endif
