/* The programs and libraries that stacks pass through. They are found in /proc/self/maps, because
 * the loader's own list needs a lock that the interrupted thread may be taking. Thread-safe and
 * signal-safe, but not reentrant on one thread. */
#ifndef SP_STACKS_BINARIES_H
#define SP_STACKS_BINARIES_H

#include <stdatomic.h>

#include "runtime/stacks/peek.h"

enum sp_binary_role {
    SP_BINARY_OTHER,
    SP_BINARY_C_LIBRARY, /* with the loader */
    SP_BINARY_PROFILER,
    SP_BINARY_WRAPPERS, /* the profiler's, around allocators */
};

/* Never moves, and only its trust changes. */
struct sp_binary {
    uint32_t number;
    enum sp_binary_role role;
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
void sp_binaries_prepare(void);

/* Returns NULL if the address is in no code. */
const struct sp_binary *sp_binary_at(struct sp_peeker *peeker, uintptr_t address);

static inline bool sp_binary_has(const struct sp_binary *binary, uintptr_t address)
{
    return binary && address >= binary->start && address < binary->end;
}

#endif
