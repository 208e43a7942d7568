/* Python's part in GPU timing: the frameworks' current streams, and back ends that are objects.
 * The runtime calls in here on any thread, with or without the GIL. */
#include "python/extension/gpu.h"

#include "python/extension/exceptions.h"
#include "python/extension/tasks.h"
#include "runtime/internal/link.h"

static bool asks_torch = true, asks_cupy = true;

/* What has record_event() and elapsed_time_ns(), and the spans that it has yet to be asked of. */
static PyObject *backend;
static struct sp_gpu_span *first_span, **last_span = &first_span;
static size_t span_count;

enum { MOST_SPANS = 4096 };

enum name { TORCH_CUDA, TORCH_C, INITIALIZED, RAW_STREAM, CUPY_CUDA, CURRENT_STREAM, PTR, NAMES };
static PyObject *names[NAMES];

#if PY_VERSION_HEX < 0x030D0000
#define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
#endif

/* PyGILState_Check() always says yes once there has been a second interpreter. */
static bool holds_gil(void)
{
    PyThreadState *own = Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    return own && own == PyThreadState_GetUnchecked();
}

/* Borrowed. It imports nothing, and wakes no lazy module. */
static PyObject *member(enum name module_name, enum name name)
{
    PyObject *module = PyDict_GetItem(sp_py_modules, names[module_name]);
    return module && PyModule_Check(module) ? PyDict_GetItem(PyModule_GetDict(module), names[name])
                                            : NULL;
}

static PyObject *call_for_device(PyObject *function, int device)
{
    PyObject *ordinal = PyLong_FromLong(device);
    Py_INCREF(function);
    PyObject *result = ordinal ? PyObject_CallOneArg(function, ordinal) : NULL;
    Py_DECREF(function);
    Py_XDECREF(ordinal);
    return result;
}

static void *take_pointer(PyObject *number)
{
    void *pointer = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return pointer;
}

/* Its other streams do not block, so its default one gets the events that torch.cuda.Event would.
 */
static void *torch_stream(int device)
{
    PyObject *function =
        member(TORCH_CUDA, INITIALIZED) == Py_True ? member(TORCH_C, RAW_STREAM) : NULL;
    if (!function)
        return NULL;
    void *stream = take_pointer(call_for_device(function, device));
    return stream ? stream : SP_GPU_LEGACY_STREAM;
}

static void *cupy_stream(int device)
{
    PyObject *function = member(CUPY_CUDA, CURRENT_STREAM);
    PyObject *stream = function ? call_for_device(function, device) : NULL;
    void *pointer = stream ? take_pointer(PyObject_GetAttr(stream, names[PTR])) : NULL;
    Py_XDECREF(stream);
    return pointer;
}

/* With both frameworks, the one that has left its default stream decides. */
static void *find_stream(int device)
{
    if (!holds_gil())
        return NULL;
    struct sp_py_exception exception = sp_py_put_aside();
    void *stream = asks_torch ? torch_stream(device) : NULL;
    if (asks_cupy && (!stream || stream == SP_GPU_LEGACY_STREAM) && !PyErr_Occurred()) {
        void *other = cupy_stream(device);
        stream = other ? other : stream;
    }
    sp_py_put_back(exception);
    return stream;
}

/* The stream may hold a callback that needs the GIL. */
static void *begin_wait(void)
{
    return holds_gil() ? PyEval_SaveThread() : NULL;
}

static void end_wait(void *state)
{
    PyEval_RestoreThread(state);
}

static enum sp_gpu_cause start_span(struct sp_gpu_span *span)
{
    if (!holds_gil() || !backend)
        return SP_GPU_FAILED;
    struct sp_py_exception exception = sp_py_put_aside();
    span->context = Py_NewRef(backend);
    if (!(span->start = PyObject_CallMethod(span->context, "record_event", NULL)))
        Py_DECREF((PyObject *)span->context);
    sp_py_put_back(exception);
    return span->start ? SP_GPU_MEASURED : SP_GPU_FAILED;
}

static void drop_events(struct sp_gpu_span *span)
{
    if (!holds_gil())
        return;
    Py_XDECREF((PyObject *)span->end);
    Py_DECREF((PyObject *)span->start);
    Py_DECREF((PyObject *)span->context);
}

static void settle_oldest(void)
{
    struct sp_gpu_span *span = first_span;
    if (!(first_span = span->next))
        last_span = &first_span;
    span_count--;
    struct sp_py_exception exception = sp_py_put_aside();
    PyObject *result =
        PyObject_CallMethod(span->context, "elapsed_time_ns", "OO", span->start, span->end);
    double ns = result ? PyFloat_AsDouble(result) : -1;
    Py_XDECREF(result);
    sp_py_put_back(exception);
    drop_events(span);
    bool is_time = ns >= 0 && ns < 1e18;
    span->settle(span, is_time ? SP_GPU_MEASURED : SP_GPU_FAILED, is_time ? (int64_t)ns : 0);
}

static void stop_span(struct sp_gpu_span *span, bool synchronizes)
{
    if (holds_gil()) {
        struct sp_py_exception exception = sp_py_put_aside();
        span->end = PyObject_CallMethod(span->context, "record_event", NULL);
        if (span->end && synchronizes)
            Py_XDECREF(PyObject_CallMethod(span->context, "synchronize", NULL));
        sp_py_put_back(exception);
    }
    if (!span->end) {
        drop_events(span);
        span->settle(span, SP_GPU_FAILED, 0);
        return;
    }
    span->next = NULL;
    *last_span = span;
    last_span = &span->next;
    if (++span_count > MOST_SPANS || synchronizes)
        settle_oldest();
}

static PyObject *settle_gpu_backend(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    for (size_t left = span_count; left > 0 && first_span; left--)
        settle_oldest();
    Py_RETURN_NONE;
}

static PyObject *use_gpu_backend(PyObject *Py_UNUSED(module), PyObject *choice)
{
    static const struct sp_gpu_timer timer = {
        .start = start_span, .stop = stop_span, .cancel = drop_events};
    bool is_name = PyUnicode_Check(choice);
    asks_torch = !is_name || PyUnicode_CompareWithASCIIString(choice, "cupy") != 0;
    asks_cupy = !is_name || PyUnicode_CompareWithASCIIString(choice, "torch") != 0;
    sp_library.gpu_use_timer(is_name ? NULL : &timer);
    Py_XSETREF(backend, is_name ? NULL : Py_NewRef(choice));
    Py_RETURN_NONE;
}

int sp_py_gpu_start(void)
{
    static const char *const texts[NAMES] = {[TORCH_CUDA] = "torch.cuda",
                                             [TORCH_C] = "torch._C",
                                             [INITIALIZED] = "_initialized",
                                             [RAW_STREAM] = "_cuda_getCurrentRawStream",
                                             [CUPY_CUDA] = "cupy.cuda",
                                             [CURRENT_STREAM] = "get_current_stream",
                                             [PTR] = "ptr"};
    static const struct sp_gpu_binding binding = {find_stream, begin_wait, end_wait};
    for (int i = 0; i < NAMES; i++)
        if (!(names[i] = PyUnicode_FromString(texts[i])))
            return -1;
    backend = NULL;
    first_span = NULL;
    last_span = &first_span;
    span_count = 0;
    sp_library.gpu_bind(&binding);
    return 0;
}

int sp_py_gpu_add(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"settle_gpu_backend", settle_gpu_backend, METH_NOARGS, NULL},
        {"use_gpu_backend", use_gpu_backend, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
