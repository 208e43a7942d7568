/* The stacks and sites of a rank, as its journals tell them. Not thread-safe.
 *
 * Site n of a journal (runtime/stacks/stacks.h) is the rank's site `snapshot->first_site + n`, if n
 * is below `snapshot->site_count`; both are set once sp_replay() has returned. For the rank's site
 * i, the writer has the file's `lane`, `path` and `stack` in `numbered->sites[i]`. Several sites
 * can have the same three, since addresses become lines only there. */
#ifndef SP_JOURNAL_SITES_H
#define SP_JOURNAL_SITES_H

#include <stdbool.h>
#include <stdint.h>

/* Where code comes from: a program or library, or a Python function. */
struct sp_code {
    bool is_python;
    const char *file;
    const char *name;  /* the function's, or else the file's build id in hexadecimal, or "" */
    int64_t loaded_ns; /* see stack_format.h; or 0 */
};

struct sp_stack_frame {
    int32_t parent; /* an earlier index in the rank, or -1 */
    const struct sp_code *code;
    uint64_t place; /* a line of Python, or an address as the ELF file has it */
};

struct sp_site {
    int32_t lane;            /* index in the rank */
    int32_t path_lane, path; /* a lane and the index of a path in it, or both -1 */
    int32_t stack;           /* its innermost frame, or -1 */
    int64_t samples, python_ns, native_ns, system_ns;
};

#endif
