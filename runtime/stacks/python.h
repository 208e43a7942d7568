/* Walks the calling thread's Python stack, in CPython 3.10 to 3.13, without the GIL. It links no
 * Python, and knows each version's layout instead. Thread-safe. */
#ifndef SP_STACKS_PYTHON_H
#define SP_STACKS_PYTHON_H

#include "runtime/stacks/peek.h"

/* The characters of a str, valid while its frame runs. */
struct sp_python_text {
    const void *characters;
    uint32_t length, width; /* a character has 1, 2 or 4 bytes */
};

struct sp_python_frame {
    struct sp_python_text file, function;
    int32_t line;
    uintptr_t anchor; /* a local of the interpreter's native call that runs it */
};

/* Looks for an interpreter in this process. Returns NULL, or why its frames cannot be read. */
const char *sp_python_prepare(void);

/* An address in the interpreter's code, or 0. This and the rest are signal-safe. */
uintptr_t sp_python_address(void);

/* An instant on the wall clock before which the interpreter had read no source file. */
int64_t sp_python_start_ns(void);

/* Stores the innermost frames first, and returns their number. */
size_t sp_python_walk(struct sp_peeker *peeker, struct sp_python_frame *frames, size_t capacity);

/* Writes at most `room` bytes of UTF-8, with the NUL, and returns their number. */
size_t sp_python_encode(struct sp_python_text text, char *out, size_t room);

#endif
