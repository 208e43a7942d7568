#include "python/extension/depth.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "python/extension/tasks.h"
#include "runtime/base/stack.h"

Py_ssize_t sp_py_depth;

enum { NEW_STACK_SIZE = 16 << 20, LAST_RESERVE = 64 << 10, STEP = 4 << 10 };

/* The stack that the thread is on. Its lower half is for what the innermost function calls. */
static _Thread_local struct stack {
    bool is_known, can_grow;
    uintptr_t lowest, size;
    uintptr_t reserve; /* bytes; with less left, a call moves to a new stack */
} stack;

static void find_stack(void)
{
    pthread_attr_t attributes;
    void *address = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &address, &size);
        pthread_attr_destroy(&attributes);
    }
    stack = (struct stack){true, gettid() == getpid(), (uintptr_t)address, size, size / 2};
}

/* The main thread's stack grows as far as its limit of the moment lets it, and keeps what it has.
 * So the limit is raised only for one write, by the kernel, which fails where ours would crash. */
static void grow_stack(void)
{
    struct rlimit limit;
    stack.can_grow = false;
    struct stack before = stack;
    if (getrlimit(RLIMIT_STACK, &limit) < 0 || limit.rlim_cur > 2 * stack.size ||
        setrlimit(RLIMIT_STACK, &(struct rlimit){2 * stack.size, limit.rlim_max}) < 0)
        return;
    find_stack(); /* it stops at the next mapping */
    if (stack.size <= before.size || syscall(SYS_getrusage, RUSAGE_SELF, stack.lowest) < 0)
        stack = before;
    setrlimit(RLIMIT_STACK, &limit);
}

struct moved_call {
    PyObject *(*call)(void *context);
    void *context;
    PyObject *result;
};

static void call_on_new_stack(void *context)
{
    struct moved_call *moved = context;
    struct stack outer = stack;
    uintptr_t top = (uintptr_t)__builtin_frame_address(0);
    stack = (struct stack){true, false, top - NEW_STACK_SIZE, NEW_STACK_SIZE, NEW_STACK_SIZE / 2};
    moved->result = moved->call(moved->context);
    stack = outer;
}

static PyObject *call_with_room(PyObject *(*call)(void *context), void *context)
{
    if (!stack.is_known)
        find_stack();
    uintptr_t left = (uintptr_t)__builtin_frame_address(0) - stack.lowest;
    if (left >= stack.reserve)
        return call(context);
    /* A switch of greenlets copies the stack between two addresses, so it must be in one piece. */
    struct moved_call moved = {call, context, NULL};
    if (!sp_py_has_greenlets() && sp_stack_call(NEW_STACK_SIZE, call_on_new_stack, &moved) == 0) {
        /* Otherwise a loop at just this depth would make a stack for each of its calls. */
        if (stack.reserve > stack.size / 4)
            stack.reserve -= STEP;
        return moved.result;
    }
    if (sp_py_has_greenlets() && stack.can_grow)
        grow_stack();
    if ((uintptr_t)__builtin_frame_address(0) - stack.lowest >= LAST_RESERVE)
        return call(context);
    return PyErr_Format(PyExc_RecursionError,
                        "the C stack is too small for this recursion through @profile; "
                        "use `with region()` in the function, or raise `ulimit -s`");
}

PyObject *sp_py_call_deep(PyObject *(*call)(void *context), void *context)
{
#if PY_VERSION_HEX >= 0x030C0000
    static _Thread_local int most_remaining;
    int *remaining = &PyThreadState_Get()->c_recursion_remaining;
    if (most_remaining < *remaining)
        most_remaining = *remaining;
    int lent = most_remaining - *remaining;
    *remaining += lent;
    PyObject *result = call_with_room(call, context);
    *remaining -= lent;
    return result;
#else
    return call_with_room(call, context);
#endif
}
