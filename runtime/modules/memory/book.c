#include "runtime/modules/memory/book.h"

#include "runtime/base/times.h"
#include "runtime/modules/memory/pages.h"
#include "runtime/stacks/ledger.h"

enum { ACCOUNTS_BLOCK_SIZE = 4096, MOST_GROUPS = SP_GROUP_SLOTS / 4 * 3, MOST_REGIONS = 256 };

/* A frame or a region. */
struct sp_book_group {
    uint64_t code, place; /* a region has the code OF_REGION, and its id as the place */
    struct sp_account *account;
    int32_t last_site; /* that joined, so that recursion counts once */
};

#define OF_REGION UINT64_MAX

struct sp_book_site {
    struct sp_account *account; /* NULL until it is complete */
    uint32_t first_membership, membership_count;
};

struct sp_book *sp_book_create(struct sp_recording *recording)
{
    static _Atomic uint32_t last_number;
    struct sp_memory_block *totals = sp_recording_allocate(recording, sizeof *totals);
    struct sp_book *book = totals ? sp_pages_resize(NULL, 0, sizeof *book) : NULL;
    if (!book)
        return NULL;
    int64_t now_ns = sp_clock_ns(CLOCK_MONOTONIC);
    book->number = ++last_number;
    book->pid = getpid();
    book->totals = totals;
    book->resident = sp_resident_begin(now_ns);
    sp_resident_note(&book->resident, totals, now_ns);
    return book;
}

void sp_book_destroy(struct sp_book *book)
{
    sp_resident_end(&book->resident);
    /* In a forked child, another thread may have been moving one of these. */
    if (book->pid != getpid())
        return;
    sp_mappings_clear(&book->mappings);
    sp_pages_free(book->sites, book->site_capacity * sizeof *book->sites);
    sp_pages_free(book->groups, book->group_capacity * sizeof *book->groups);
    sp_pages_free(book->memberships, book->membership_capacity * sizeof *book->memberships);
    sp_pages_free(book, sizeof *book);
}

static struct sp_account *open_account(struct sp_book *book, struct sp_recording *recording,
                                       enum sp_account_kind kind, int32_t number)
{
    if (book->spare_accounts == 0) {
        struct sp_accounts_block *block = sp_recording_try_allocate(recording, ACCOUNTS_BLOCK_SIZE);
        if (!block)
            return NULL;
        sp_block_publish(&block->block, SP_BLOCK_ACCOUNTS);
        book->next_account = block->accounts;
        book->spare_accounts = (ACCOUNTS_BLOCK_SIZE - sizeof *block) / sizeof *block->accounts;
    }
    struct sp_account *account = book->next_account++;
    book->spare_accounts--;
    account->number = number;
    atomic_thread_fence(memory_order_release);
    account->kind = kind;
    return account;
}

static uint32_t *slot_of(struct sp_book *book, uint64_t code, uint64_t place)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    for (uint64_t at = (code * odd + place) * odd >> 40;; at++) {
        uint32_t *slot = &book->group_slots[at % SP_GROUP_SLOTS];
        if (!*slot ||
            (book->groups[*slot - 1].code == code && book->groups[*slot - 1].place == place))
            return slot;
    }
}

/* Past the limit there are no new groups, and readers make do with the sites' peaks. */
static int join(struct sp_book *book, const struct sp_stack_visit *visit, uint64_t code,
                uint64_t place, int32_t number)
{
    if (sp_pages_reserve((void *)&book->groups, &book->group_capacity, book->group_count + 1,
                         sizeof *book->groups) < 0 ||
        sp_pages_reserve((void *)&book->memberships, &book->membership_capacity,
                         book->membership_count + 1, sizeof *book->memberships) < 0)
        return -1;
    uint32_t *slot = slot_of(book, code, place);
    if (!*slot && book->group_count < MOST_GROUPS) {
        enum sp_account_kind kind = code == OF_REGION ? SP_ACCOUNT_OF_REGION : SP_ACCOUNT_OF_FRAME;
        struct sp_account *account = open_account(book, visit->recording, kind, number);
        if (!account)
            return -1;
        book->groups[book->group_count] = (struct sp_book_group){code, place, account, -1};
        *slot = (uint32_t)++book->group_count;
    }
    if (*slot && book->groups[*slot - 1].last_site != visit->site) {
        book->groups[*slot - 1].last_site = visit->site;
        book->memberships[book->membership_count++] = *slot - 1;
    }
    return 0;
}

static int join_groups(struct sp_book *book, const struct sp_stack_visit *visit)
{
    for (int32_t stack = sp_ledger_key(visit->ledger, visit->site).stack; stack >= 0;) {
        struct sp_stack_frame_entry frame = sp_ledger_frame(visit->ledger, stack);
        if (join(book, visit, frame.code, frame.place, stack) < 0)
            return -1;
        stack = frame.parent;
    }
    int32_t regions[MOST_REGIONS];
    for (size_t count = sp_stacks_regions(visit, regions, MOST_REGIONS); count-- > 0;)
        if (join(book, visit, OF_REGION, (uint64_t)regions[count], regions[count]) < 0)
            return -1;
    return 0;
}

static int open_site(struct sp_book *book, const struct sp_stack_visit *visit)
{
    size_t first = book->membership_count;
    struct sp_account *account =
        join_groups(book, visit) < 0
            ? NULL
            : open_account(book, visit->recording, SP_ACCOUNT_OF_SITE, visit->site);
    if (account)
        book->sites[visit->site] = (struct sp_book_site){
            account, (uint32_t)first, (uint32_t)(book->membership_count - first)};
    while (!account && book->membership_count > first)
        book->groups[book->memberships[--book->membership_count]].last_site = -1;
    return account ? 0 : -1;
}

int sp_book_count(struct sp_book *book, const struct sp_stack_visit *visit, uint64_t bytes,
                  double count)
{
    if (sp_pages_reserve((void *)&book->sites, &book->site_capacity, (size_t)visit->site + 1,
                         sizeof *book->sites) < 0 ||
        (!book->sites[visit->site].account && open_site(book, visit) < 0))
        return -1;
    struct sp_account *account = book->sites[visit->site].account;
    account->allocated += bytes;
    account->allocations += count;
    return 0;
}

/* Returns whether that is a new peak. `bytes` wraps around for a release. */
static bool change(struct sp_account *account, uint64_t bytes)
{
    account->live += bytes;
    bool is_peak = account->live > account->peak;
    if (is_peak)
        account->peak = account->live;
    return is_peak;
}

/* A new peak of the process visits no site: each notes what it had then before it next changes. */
static bool change_site(struct sp_book *book, const struct sp_book_site *site, uint64_t bytes)
{
    struct sp_account *account = site->account;
    if (account->peak_serial != book->totals->peak_serial) {
        account->at_peak = account->live;
        atomic_thread_fence(memory_order_release);
        account->peak_serial = book->totals->peak_serial;
    }
    const uint32_t *memberships = book->memberships + site->first_membership;
    for (uint32_t i = 0; i < site->membership_count; i++)
        change(book->groups[memberships[i]].account, bytes);
    book->totals->live += bytes;
    return change(account, bytes);
}

void sp_book_hold(struct sp_book *book, const struct sp_holding *holding, int64_t now_ns,
                  bool may_leak)
{
    if (holding->bytes == 0)
        return;
    const struct sp_book_site *site = &book->sites[holding->site];
    struct sp_account *account = site->account;
    struct sp_memory_block *totals = book->totals;
    account->variance += holding->variance;
    if (change_site(book, site, holding->bytes) && may_leak) {
        if (account->growth_steps++ == 0)
            account->first_growth_ns = now_ns;
        account->last_growth_ns = now_ns;
    }
    if (totals->live > totals->peak) {
        totals->peak_serial++;
        totals->peak = totals->live;
        totals->peak_ns = now_ns;
    }
}

void sp_book_release(struct sp_book *book, const struct sp_holding *holding)
{
    if (holding->bytes == 0)
        return;
    const struct sp_book_site *site = &book->sites[holding->site];
    change_site(book, site, -holding->bytes);
    site->account->variance = site->account->live ? site->account->variance - holding->variance : 0;
}
