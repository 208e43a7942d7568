/* The programs and libraries that stacks pass through. They are found in /proc/self/maps, because
 * the loader's own list needs a lock that the interrupted thread may be taking. Thread-safe and
 * signal-safe, but not reentrant on one thread. */
#ifndef SP_STACKS_MODULES_H
#define SP_STACKS_MODULES_H

#include <stdatomic.h>

#include "runtime/stacks/peek.h"

enum sp_module_role {
    SP_MODULE_OTHER,
    SP_MODULE_C_LIBRARY, /* with the loader */
    SP_MODULE_PROFILER,
    SP_MODULE_WRAPPERS, /* the profiler's, around allocators */
};

/* Never moves, and only its trust changes. */
struct sp_module {
    uint32_t number;
    enum sp_module_role role;
    uintptr_t start, end;   /* of one mapping of code */
    uintptr_t bias;         /* an address in memory, minus the one in the file */
    uintptr_t unwind_index; /* its .eh_frame_hdr, or 0 */
    const char *file;
    int64_t seen_ns; /* on the wall clock: when `file` was known to be what is mapped */

    uintptr_t mark_address;           /* of bytes that tell it from a later library there; or 0 */
    _Atomic int64_t trusted_until_ns; /* without a mark */
    char mark[20];
    char build_id[41];
};

/* Opens the list now, so that no signal handler has to. */
void sp_modules_prepare(void);

/* Returns NULL if the address is in no code. */
const struct sp_module *sp_module_at(struct sp_peeker *peeker, uintptr_t address);

static inline bool sp_module_has(const struct sp_module *module, uintptr_t address)
{
    return module && address >= module->start && address < module->end;
}

#endif
