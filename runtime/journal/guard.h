/* Keeps a failing file mapping from killing the application with SIGBUS: the page that fails is
 * replaced by plain memory. Any other SIGBUS goes where the application wants it. guard.c also
 * defines sp_hook_sigaction(). Thread-safe. */
#ifndef SP_JOURNAL_GUARD_H
#define SP_JOURNAL_GUARD_H

#include <stdatomic.h>
#include <stddef.h>

/* `*failure` is set to EIO when a page is replaced. */
void sp_guard_add(char *memory, size_t size, atomic_int *failure);
void sp_guard_remove(const char *memory);

/* Where the wrappers are not preloaded: keeps the guard in front of the handlers that the
 * application will install. Not thread-safe. */
void sp_guard_follow_handlers(void);

#endif
