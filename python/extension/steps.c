#include "python/extension/steps.h"

#include "python/extension/annotations.h"
#include "python/extension/depth.h"
#include "python/extension/exceptions.h"
#include "python/extension/generator_blocks.h"
#include "python/extension/listeners.h"

static void swap_annotation(struct sp_py_steps *self)
{
    if (self->annotation)
        self->annotation =
            sp_py_annotation_swap(self->function->region->recorder, self->annotation);
}

static void begin_call(struct sp_py_steps *self)
{
    sp_py_timing_awaitables += self->is_awaitable;
    self->is_in_call = true;
    swap_annotation(self);
    sp_py_function_begin(self->function);
    for (Py_ssize_t i = 0; self->blocks && i < PyList_GET_SIZE(self->blocks); i++) {
        struct sp_py_region *region = (struct sp_py_region *)PyList_GET_ITEM(self->blocks, i);
        region->suspended--;
        sp_py_region_begin(region, self->inner);
    }
    self->context = self->is_awaitable ? Py_XNewRef(PyThreadState_Get()->context) : NULL;
    sp_py_timing_awaitables -= self->is_awaitable;
}

static void end_call(struct sp_py_steps *self, bool has_outcome)
{
    sp_py_timing_awaitables += self->is_awaitable;
    self->is_in_call = false;
    for (Py_ssize_t i = self->blocks ? PyList_GET_SIZE(self->blocks) : 0; i-- > 0;) {
        struct sp_py_region *region = (struct sp_py_region *)PyList_GET_ITEM(self->blocks, i);
        sp_py_region_end(region, self->inner);
        region->suspended++;
    }
    if (has_outcome && self->function->records_outcome)
        sp_py_annotate_outcome(self->function,
                               PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_StopIteration) &&
                                   !PyErr_ExceptionMatches(PyExc_StopAsyncIteration));
    sp_py_function_end(self->function);
    swap_annotation(self);
    sp_py_timing_awaitables -= self->is_awaitable;
    Py_CLEAR(self->context);
}

/* Anyone may close an awaitable, as the garbage collector does, but its metadata and tracing are
 * those of the context that it ran in. No exception may be set. */
static void end_closed_call(struct sp_py_steps *self)
{
    SP_PY_OWNED PyObject *context = Py_XNewRef(self->context);
    bool has_entered =
        context && context != PyThreadState_Get()->context && PyContext_Enter(context) == 0;
    PyErr_Clear();
    end_call(self, false);
    if (has_entered && PyContext_Exit(context) < 0)
        PyErr_Clear();
}

/* Returns the list to hand to suspend(). */
static PyObject *resume(struct sp_py_steps *self)
{
    PyObject *outer = sp_py_blocks_begin_step(self->blocks);
    self->running = true;
    if (!self->is_in_call)
        begin_call(self);
    return outer;
}

enum step_end { YIELDED, RETURNED, RAISED, CLOSED };

static void suspend(struct sp_py_steps *self, PyObject *outer, enum step_end how)
{
    if (how == CLOSED)
        end_closed_call(self);
    else if (how != YIELDED || !self->is_awaitable)
        end_call(self, how != YIELDED);
    /* A generator outlives some errors, such as a value sent before its start. */
    self->finished = how == RAISED
                         ? self->is_awaitable || PyErr_ExceptionMatches(PyExc_StopIteration)
                         : how != YIELDED;
    self->running = false;
    sp_py_blocks_end_step(outer);
}

/* Nothing of it runs unless it is sent None. */
static bool is_unstarted_coroutine(const struct sp_py_steps *self)
{
    return !self->blocks && !self->is_in_call;
}

PyObject *sp_py_steps_call_inner(struct sp_py_steps *self, const char *name, PyObject *args)
{
    SP_PY_OWNED PyObject *method = sp_py_attribute(self->inner, name);
    return method ? PyObject_CallObject(method, args) : NULL;
}

struct inner_step {
    struct sp_py_steps *self;
    const char *method; /* or NULL to send */
    PyObject *argument; /* the method's tuple or NULL; or the value to send */
    PySendResult status;
};

/* Python passes throw() and close() down a chain of bare generators without counting a call. Here
 * it counts two for each link, before 3.12: our method, and the generator's. */
static inline PyObject *take_inner_step(void *context)
{
    enum { METHOD_CALLS = PY_VERSION_HEX < 0x030C0000 ? 2 : 0 };
    struct inner_step *step = context;
    PyObject *result;
    if (step->method) {
        sp_py_lend_frames(METHOD_CALLS);
        result = sp_py_steps_call_inner(step->self, step->method, step->argument);
        sp_py_lend_frames(-METHOD_CALLS);
    } else {
        step->status = PyIter_Send(step->self->inner, step->argument, &result);
    }
    return result;
}

static SP_INLINE PyObject *nest(struct inner_step *step)
{
    sp_py_depth++;
    PyObject *result =
        sp_py_is_deep() ? sp_py_call_deep(take_inner_step, step) : take_inner_step(step);
    sp_py_depth--;
    return result;
}

static PyObject *step(struct sp_py_steps *self, const char *name, PyObject *args,
                      enum step_end success)
{
    if (self->running || self->finished)
        return sp_py_steps_call_inner(self, name, args);
    if (is_unstarted_coroutine(self)) {
        self->finished = true;
        return sp_py_steps_call_inner(self, name, args);
    }
    PyObject *outer = resume(self);
    PyObject *result = nest(&(struct inner_step){self, name, args, PYGEN_ERROR});
    suspend(self, outer, result ? success : RAISED);
    return result;
}

PySendResult sp_py_steps_send(PyObject *object, PyObject *value, PyObject **result)
{
    struct sp_py_steps *self = (struct sp_py_steps *)object;
    if (self->running || self->finished || (value != Py_None && is_unstarted_coroutine(self)))
        return PyIter_Send(self->inner, value, result);
    PyObject *outer = resume(self);
    struct inner_step sent = {self, NULL, value, PYGEN_ERROR};
    *result = nest(&sent);
    suspend(self, outer, sent.status == PYGEN_NEXT ? YIELDED : *result ? RETURNED : RAISED);
    return sent.status;
}

PyObject *sp_py_steps_throw(struct sp_py_steps *self, PyObject *args)
{
    return step(self, "throw", args, YIELDED);
}

PyObject *sp_py_steps_close(struct sp_py_steps *self, PyObject *Py_UNUSED(ignored))
{
    return step(self, "close", NULL, CLOSED);
}

void sp_py_steps_finalize(PyObject *object)
{
    struct sp_py_steps *self = (struct sp_py_steps *)object;
    if (!self->is_in_call)
        return;
    struct sp_py_exception exception = sp_py_put_aside();
    if (self->blocks)
        end_closed_call(self);
    else
        Py_XDECREF(sp_py_steps_close(self, NULL));
    if (PyErr_Occurred())
        PyErr_WriteUnraisable(object);
    sp_py_put_back(exception);
}
