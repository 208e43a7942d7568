/* Numbers one recording's code, stacks and sites, and keeps them in its journal. The caller
 * serialises all but sp_ledger_create(), and they are signal-safe. */
#ifndef SP_STACKS_LEDGER_H
#define SP_STACKS_LEDGER_H

#include "runtime/journal/stack_format.h"
#include "runtime/record/recording.h"
#include "runtime/stacks/native.h"
#include "runtime/stacks/python.h"

enum { SP_MAX_SITES = 1 << 17 };

/* A frame of either kind; the other is NULL. */
struct sp_joined_frame {
    const struct sp_native_frame *native;
    const struct sp_python_frame *python;
};

/* Returns NULL for lack of memory. */
struct sp_ledger *sp_ledger_create(struct sp_recording *recording);
void sp_ledger_destroy(struct sp_ledger *ledger);

/* The number of the site with these frames, innermost first, and this `tid`, `lane` and `node`.
 * Returns -1 if it is new and the journal is busy. */
int32_t sp_ledger_add(struct sp_ledger *ledger, struct sp_site_key key,
                      const struct sp_joined_frame *frames, size_t count);

struct sp_site_entry *sp_ledger_site(const struct sp_ledger *ledger, int32_t number);

/* From private memory, which a damaged journal does not change. */
struct sp_site_key sp_ledger_key(const struct sp_ledger *ledger, int32_t site);
struct sp_stack_frame_entry sp_ledger_frame(const struct sp_ledger *ledger, int32_t number);

bool sp_ledger_is_empty(const struct sp_ledger *ledger);

#endif
