#include "runtime/record/contexts.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "runtime/base/compiler.h"

enum { BUCKET_BITS = 13 };

/* A greenlet can enter the context that it is in already, which is then around itself. */
enum { MAX_NESTING = 100 };

static struct sp_context *buckets[1 << BUCKET_BITS];
static atomic_flag lock = ATOMIC_FLAG_INIT;
static SP_FAST_TLS char this_thread; /* for its address */

bool sp_contexts_try_lock(void)
{
    return !atomic_flag_test_and_set_explicit(&lock, memory_order_acquire);
}

void sp_contexts_unlock(void)
{
    atomic_flag_clear_explicit(&lock, memory_order_release);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, sp_contexts_unlock);
}

void sp_contexts_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    while (!sp_contexts_try_lock())
        sched_yield();
}

static struct sp_context **bucket_of(const void *address)
{
    return &buckets[(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

void sp_context_set(struct sp_context *context, const void *address)
{
    if (context->address == address && (!address || context->thread == &this_thread))
        return;
    sp_contexts_lock();
    if (context->address) {
        struct sp_context **link = bucket_of(context->address);
        while (*link != context)
            link = &(*link)->next;
        *link = context->next;
    }
    *context = (struct sp_context){address, &this_thread, *bucket_of(address)};
    if (address)
        *bucket_of(address) = context;
    sp_contexts_unlock();
}

struct sp_context *sp_contexts_find(const struct sp_task_probe *probe,
                                    bool (*is_wanted)(const struct sp_context *context))
{
    const void *address = NULL;
    for (int depth = 0; depth < MAX_NESTING && (address = probe->context(address)); depth++)
        for (struct sp_context *context = *bucket_of(address); context; context = context->next)
            if (context->address == address && context->thread == &this_thread &&
                is_wanted(context))
                return context;
    return NULL;
}
