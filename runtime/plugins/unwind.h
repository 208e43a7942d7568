/* The plugin that interprets the unwind tables of native code. Its functions are signal-safe and
 * take no lock of the loader's, but the caller serialises them and keeps fork() out of them. */
#ifndef SP_PLUGINS_UNWIND_H
#define SP_PLUGINS_UNWIND_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "runtime/stacks/peek.h"

struct sp_registers {
    uintptr_t ip, sp, fp;
    const ucontext_t *others; /* for the innermost frame; else NULL */
};

enum sp_rule_kind {
    SP_RULE_FROM_SP = 1, /* the caller's sp is this frame's plus `size` */
    SP_RULE_FROM_FP,     /* the caller's sp is this frame's fp plus `size` */
    SP_RULE_OUTERMOST,
    SP_RULE_COMPLEX, /* needs step() */
};

/* How to get from one instruction to the caller. The return address lies below the caller's sp. */
struct sp_rule {
    int32_t size;
    int16_t fp_offset; /* where fp was saved, from the caller's sp; or 0 */
    uint16_t kind;
};

/* Where nothing is known of the code, it may have frame pointers. */
#define SP_RULE_GUESSED ((struct sp_rule){16, -16, SP_RULE_FROM_FP})

/* `index` is the binary's .eh_frame_hdr. An `ip` lies inside the instruction, which in a caller is
 * the one before the return address. */
struct sp_unwind_plugin {
    bool (*start)(void); /* once, and not signal-safe */
    struct sp_rule (*find_rule)(struct sp_peeker *peeker, uintptr_t index, uintptr_t ip);
    bool (*step)(struct sp_peeker *peeker, uintptr_t index, struct sp_registers *registers);
};

#endif
