#include "runtime/stacks/peek.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, MOST_BYTES = 1 << 24 };

/* The kernel copies the mask in before it refuses the request, and sandboxes allow this call. */
static bool is_readable(uintptr_t page)
{
    return syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) < 0 && errno == EINVAL;
}

const void *sp_peek(struct sp_peeker *peeker, uintptr_t address, size_t size)
{
    if (address < PAGE || size > MOST_BYTES || address + size < address)
        return NULL;
    for (uintptr_t page = address / PAGE; page <= (address + size - (size > 0)) / PAGE; page++) {
        uintptr_t *known = &peeker->pages[page % (sizeof peeker->pages / sizeof page)];
        if (*known != page && !is_readable(page * PAGE))
            return NULL;
        *known = page;
    }
    return (const void *)address; // NOLINT(performance-no-int-to-ptr): that is this file's job
}

uintptr_t sp_peek_word(struct sp_peeker *peeker, uintptr_t address)
{
    uintptr_t word = 0;
    const void *bytes = sp_peek(peeker, address, sizeof word);
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    return word;
}

uint32_t sp_peek_number(struct sp_peeker *peeker, uintptr_t address)
{
    uint32_t number = 0;
    const void *bytes = sp_peek(peeker, address, sizeof number);
    if (bytes)
        memcpy(&number, bytes, sizeof number);
    return number;
}
