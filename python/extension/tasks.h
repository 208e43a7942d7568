/* Which asyncio task or greenlet is running. tasks.c finds that out at the ends of regions, and
 * task_hooks.c, under track_async, at each switch. None of these raises an exception. */
#ifndef SP_PYTHON_TASKS_H
#define SP_PYTHON_TASKS_H

#include "python/extension/core.h"

/* What we keep of a task or greenlet, for as long as it lives. */
struct sp_py_task {
    PyObject ob_base;
    struct sp_task *task;
    PyObject *key, *weak_reference;
    uint64_t context_version; /* of its thread, when it was last seen running */
    bool is_greenlet, is_measured, has_final_name;
};

/* A dict of all of them. */
extern PyObject *sp_py_tasks;

/* Both return a borrowed reference, or NULL. The second does not make one. */
struct sp_py_task *sp_py_task_of(PyObject *object, bool is_greenlet);
struct sp_py_task *sp_py_known_task(PyObject *object);

/* Whether it records on its thread's lane, as the task that opened a run does. */
bool sp_py_task_is_host(const struct sp_py_task *task);

/* Makes it the thread's current task. NULL is the thread itself. */
void sp_py_task_switch(struct sp_py_task *task);

/* Switches to whatever runs now. `saw_switch` means that a hook of greenlet has just been called.
 */
void sp_py_tasks_look(bool saw_switch);

/* task_hooks.c: `object` was found running, though no hook told of it. `loop` is NULL for a
 * greenlet. */
void sp_py_task_found(struct sp_py_task *task, PyObject *object, PyObject *loop);

#endif
