/* One recording's accounts of memory, which are in its journal. Apart from the first two, the
 * functions are for visitors of stacks/stacks.h, whose lock serialises them. */
#ifndef SP_MEMORY_BOOK_H
#define SP_MEMORY_BOOK_H

#include "runtime/modules/memory/mappings.h"
#include "runtime/modules/memory/resident.h"
#include "runtime/stacks/stacks.h"

enum { SP_GROUP_SLOTS = 1 << 16 };

struct sp_book {
    uint32_t number; /* unique in the process */
    pid_t pid;
    struct sp_memory_block *totals;
    struct sp_resident_series resident;
    struct sp_mappings mappings;
    int64_t next_search_ns; /* see unseen.h */

    struct sp_account *next_account;
    size_t spare_accounts;
    struct sp_book_site *sites; /* by their number */
    struct sp_book_group *groups;
    uint32_t *memberships; /* numbers of groups, site after site */
    size_t site_capacity, group_capacity, group_count, membership_capacity, membership_count;
    uint32_t group_slots[SP_GROUP_SLOTS]; /* 1 + the number of a group, or 0 */
};

/* Returns NULL for lack of memory. */
struct sp_book *sp_book_create(struct sp_recording *recording);
void sp_book_destroy(struct sp_book *book);

/* Counts an allocation at the visit's site, as one of `count`. Fails if the journal is busy or
 * memory has run out. It is not live until it is held. */
int sp_book_count(struct sp_book *book, const struct sp_stack_visit *visit, uint64_t bytes,
                  double count);

/* A holding without bytes changes nothing. Only one that `may_leak` counts as growth. */
void sp_book_hold(struct sp_book *book, const struct sp_holding *holding, int64_t now_ns,
                  bool may_leak);
void sp_book_release(struct sp_book *book, const struct sp_holding *holding);

#endif
