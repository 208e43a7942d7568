/* Finds a task by the context that it runs in, for a thread that cannot ask the binding. */
#ifndef SP_RECORD_CONTEXTS_H
#define SP_RECORD_CONTEXTS_H

#include "runtime/concurrency.h"

/* An entry of the table, which is part of its task and starts zeroed. */
struct sp_context {
    const void *address; /* only compared; NULL if it is not in the table */
    const void *thread;
    struct sp_context *next;
};

/* Puts the entry in the table under this address and the calling thread, or with NULL takes it
 * out. Takes the lock. */
void sp_context_set(struct sp_context *context, const void *address);

/* The table's lock. A signal handler may take it only by sp_contexts_try_lock(). */
void sp_contexts_lock(void);
bool sp_contexts_try_lock(void);
void sp_contexts_unlock(void);

/* With the lock held: the innermost of the thread's entered contexts that is wanted, or NULL. */
struct sp_context *sp_contexts_find(const struct sp_task_probe *probe,
                                    bool (*is_wanted)(const struct sp_context *context));

#endif
