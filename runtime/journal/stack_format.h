/* The journal's blocks for call stacks; see format.h.
 *
 * A CODE block is a text block with a file and a name: a Python function's if `value` is 1, else
 * the file's build id. `number` counts them from 0. Frames and sites count from 0 too, and refer
 * only to what was stored before them.
 *
 * A third text may follow: an instant on the wall clock, in nanoseconds, as a decimal number. A
 * file that has changed since then may not be the one that ran. */
#ifndef SP_JOURNAL_STACK_FORMAT_H
#define SP_JOURNAL_STACK_FORMAT_H

#include "runtime/journal/format.h"

enum { SP_FRAMES_PER_BLOCK = 255, SP_SITES_PER_BLOCK = 63, SP_MAX_STACK_FRAMES = 1 << 19 };

struct sp_stack_frame_entry {
    uint32_t code;  /* 1 + its number, stored last; 0 if the entry is not in use */
    int32_t parent; /* or -1 */
    uint64_t place; /* a line of Python, or an address as the ELF file has it */
};

struct sp_stack_frames_block {
    struct sp_block block;
    uint32_t first, reserved;
    struct sp_stack_frame_entry frames[SP_FRAMES_PER_BLOCK];
};

enum { SP_OTHER_THREADS = -1 };

struct sp_site_key {
    int32_t tid;        /* or SP_OTHER_THREADS; stored last, and 0 if the entry is not in use */
    int32_t lane, node; /* the region's path, perhaps on another thread's lane; or -1 */
    int32_t stack;      /* its innermost frame, or -1 */
};

struct sp_site_entry {
    struct sp_site_key key;
    char thread_name[16];
    int64_t samples, python_ns, native_ns, system_ns; /* of CPU time */
};

struct sp_sites_block {
    struct sp_block block;
    uint32_t first;
    char reserved[52];
    struct sp_site_entry sites[SP_SITES_PER_BLOCK];
};

static_assert(sizeof(struct sp_stack_frames_block) == 4096, "the format is fixed");
static_assert(sizeof(struct sp_sites_block) == 4096, "the format is fixed");

#endif
