/* What each libFuzzer target defines, and may use. */
#ifndef SP_FUZZ_TARGET_H
#define SP_FUZZ_TARGET_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input and a NUL, with no byte to spare, so that reading past it shows. */
static inline char *as_text(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    assert(text);
    return memcpy(text, data, size);
}

#endif
