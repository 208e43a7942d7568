/* Call stacks, native and Python joined, for whatever samples a program: its time or its memory.
 *
 * A site is a stack together with the thread and the region path that it was seen in. Each
 * recording numbers its sites from 0, below SP_MAX_SITES, and keeps them in its journal, so a user
 * of this file stores just that number. Readers find it in runtime/journal/sites.h.
 *
 * Thread-safe. "Signal-safe" means: no heap, no loader lock and no GIL, errno is kept, and the call
 * is fit for a signal handler and for the inside of malloc(). */
#ifndef SP_STACKS_STACKS_H
#define SP_STACKS_STACKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/journal/stack_format.h"
#include "runtime/record/recording.h"
#include "runtime/stacks/ledger.h"

enum sp_stack_user { SP_STACKS_FOR_TIME, SP_STACKS_FOR_MEMORY, SP_STACK_USERS };

/* Has `user` visit the recording from now on, until that is sealed or this process forks. `state`
 * is handed to its visitors; `destroy`, which may be NULL, gets it after the last of them. Loads
 * the unwinder, and so is not signal-safe. Fails, with a note in the profile, if there is none. */
int sp_stacks_attach(struct sp_recording *recording, enum sp_stack_user user, void *state,
                     void (*destroy)(void *state));

struct sp_stack_visit {
    struct sp_recording *recording;
    void *state;
    int32_t site;      /* -1 from sp_stacks_visit() */
    bool is_in_python; /* the interpreter was at work, and no native code that it called */
    struct sp_site_entry *entry;    /* the site's, which has the sampler's counts; or NULL */
    const struct sp_ledger *ledger; /* has the site's stack */
};

/* Runs under one lock for the whole process, so it needs none of its own. It must be signal-safe
 * and brief, and the recording stays mapped meanwhile. */
typedef void sp_stack_visitor(const struct sp_stack_visit *visit, void *context);

/* Takes the calling thread's stack, and visits each of the user's recordings that is not paused.
 * `interrupted` is a signal handler's ucontext_t, or NULL for the caller's own stack, which then
 * starts at the first frame outside the profiler's libraries. Once a journal is full of stacks, a
 * new one counts as its longest known beginning. Signal-safe. Returns false, with no visit, if this
 * thread is already inside one of these functions. */
bool sp_stacks_capture(enum sp_stack_user user, const void *interrupted, sp_stack_visitor *visitor,
                       void *context);

/* Visits each of the user's recordings, paused ones too, without taking a stack. Signal-safe.
 * Returns false if this thread is already inside one of these functions. */
bool sp_stacks_visit(enum sp_stack_user user, sp_stack_visitor *visitor, void *context);

/* For visitors of a site: the ids of the regions that it is in, up to `capacity`. Signal-safe. */
size_t sp_stacks_regions(const struct sp_stack_visit *visit, int32_t *regions, size_t capacity);

/* Whether the recording is attached, and has no site yet. Signal-safe. */
bool sp_stacks_are_absent(const struct sp_recording *recording);

#endif
