#include "runtime/modules/memory/unseen.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/times.h"
#include "runtime/modules/memory/blocks.h"

enum { NOTABLE_SHRINKING = 1 << 20, REST_FACTOR = 100 };

/* With MS_ASYNC, msync() does nothing but check the range. */
static bool has_hole(uintptr_t start, uintptr_t end)
{
    start -= start % (uintptr_t)getpagesize();
    return syscall(SYS_msync, start, end - start, MS_ASYNC) < 0 && errno == ENOMEM;
}

static bool release_if_gone(uintptr_t address, const struct sp_holding *holding, void *book)
{
    bool is_gone = has_hole(address, address + 1);
    if (is_gone)
        sp_book_release(book, holding);
    return is_gone;
}

/* A mapping with a hole goes as a whole. What remains of it counts as unexplained. */
static void release_mappings(struct sp_book *book)
{
    for (size_t i = book->mappings.count; i-- > 0;) {
        struct sp_mapping mapping = book->mappings.each[i];
        if (mapping.holding.bytes > 0 && has_hole(mapping.start, mapping.end) &&
            sp_mappings_take(&book->mappings, mapping.start, mapping.end, &mapping.holding))
            sp_book_release(book, &mapping.holding);
    }
}

void sp_unseen_frees_find(struct sp_book *book, bool is_last)
{
    int64_t start_ns = sp_clock_ns(CLOCK_MONOTONIC);
    bool is_due = book->resident.shrunk >= NOTABLE_SHRINKING && start_ns >= book->next_search_ns;
    if (book->totals->live < NOTABLE_SHRINKING || !(is_due || is_last))
        return;
    book->resident.shrunk = 0;
    sp_blocks_drop(book->number, release_if_gone, book);
    release_mappings(book);
    book->next_search_ns = start_ns + REST_FACTOR * (sp_clock_ns(CLOCK_MONOTONIC) - start_ns);
}
