/* Which asyncio task or greenlet is running. tasks.c finds that out at the ends of regions, and
 * task_hooks.c, under track_async, at each switch. Only sp_py_tasks_start() and
 * sp_py_tasks_adopt() raise exceptions. */
#ifndef SP_PYTHON_TASKS_H
#define SP_PYTHON_TASKS_H

#include "python/extension/cpython.h"
#include "runtime/internal/link.h"

struct sp_py_recorder;

/* What we keep of a task or greenlet, for as long as it lives. */
struct sp_py_task {
    PyObject ob_base;
    struct sp_task *task;
    PyObject *key, *weak_reference;
    uint64_t context_version; /* of its thread, when it was last seen running */
    bool is_greenlet, is_measured, has_final_name;
};

/* A dict of all struct sp_py_task. */
extern SP_PRIVATE PyObject *sp_py_tasks;

/* Not 0 while the call of an awaitable begins or ends, which is outside its coroutine's frame. */
extern _Thread_local int sp_py_timing_awaitables;

/* Forgets the objects of an earlier Py_Initialize(). */
int sp_py_tasks_start(void);

/* Follows the tasks of this interpreter, if it is the main one or no other's are followed. */
int sp_py_tasks_adopt(void);

/* sys.modules, and its size when it last had none of asyncio, Trio and greenlet; or -1. */
extern SP_PRIVATE PyObject *sp_py_modules;
extern SP_PRIVATE Py_ssize_t sp_py_modules_without_tasks;
bool sp_py_tasks_catch_up(void);

static inline bool sp_py_may_have_tasks(void)
{
    return SP_UNLIKELY(PyDict_GET_SIZE(sp_py_modules) != sp_py_modules_without_tasks);
}

/* Comes before each begin and end, so that it reaches the lane of the task or greenlet that runs.
 * If it returns true, sp_task_settle() must follow an end. Keeps the current exception. */
static inline bool sp_py_follow_tasks(void)
{
    return sp_py_may_have_tasks() && sp_py_tasks_catch_up();
}

/* The task that opens a run records on its thread's lane, as it does in a notebook. */
void sp_py_tasks_host(const struct sp_py_recorder *recorder);
void sp_py_tasks_unhost(const struct sp_py_recorder *recorder);

/* Whether a task runs that has no open call, like one that a loop closes an async generator in. */
bool sp_py_task_is_idle(void);

/* Whether the program has imported greenlet. */
bool sp_py_has_greenlets(void);

/* Our record of a task or greenlet, as a borrowed reference; or NULL. Only sp_py_task_of() makes
 * one that is missing. */
struct sp_py_task *sp_py_task_of(PyObject *object, bool is_greenlet);
struct sp_py_task *sp_py_known_task(PyObject *object);

/* Whether the task records on its thread's lane, as the task that opened a run does. */
bool sp_py_task_is_host(const struct sp_py_task *task);

/* Makes the task the thread's current task. NULL is the thread itself. */
void sp_py_task_switch(struct sp_py_task *task);

/* Switches to whatever runs now. `saw_switch` means that a hook of greenlet has just been called.
 */
void sp_py_tasks_look(bool saw_switch);

/* If it is set, it hears that `object` was found running, though no hook told of it. `loop` is NULL
 * for a greenlet. */
extern void (*sp_py_on_task_found)(struct sp_py_task *task, PyObject *object, PyObject *loop);

#endif
