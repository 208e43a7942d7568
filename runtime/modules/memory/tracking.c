/* Samples the process's allocations into its recordings. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/install.h"
#include "runtime/base/times.h"
#include "runtime/modules/memory/blocks.h"
#include "runtime/modules/memory/book.h"
#include "runtime/modules/memory/draw.h"
#include "runtime/modules/memory/ending.h"
#include "runtime/modules/memory/unseen.h"
#include "runtime/modules/module.h"
#include "runtime/modules/sampling/sampler.h"
#include "runtime/own_work.h"

enum { ATTEMPTS = 4, READING_PERIOD_NS = 5000000, NOTABLE_BYTES = 4 << 20 };

static struct sp_memory_view view;
static atomic_int book_count;
static _Atomic uint64_t live_bytes; /* of the book that last had a sample */

/* A block or a mapping, as it is made or given back. */
struct event {
    uintptr_t start;
    size_t size;
    bool is_mapping, may_be_pool;
    struct sp_draw draw;
    struct sp_holdings *taken; /* or NULL */
    uint64_t wanting; /* the books that have yet to record it, by the end of their number */
};

/* NULL in a child that still has its parent's journal. */
static struct sp_book *book_of(const struct sp_stack_visit *visit)
{
    struct sp_book *book = visit->state;
    return book->pid == getpid() && !sp_ending_has_begun() ? book : NULL;
}

static uint64_t bit_of(const struct sp_book *book)
{
    return UINT64_C(1) << book->number % 64;
}

static void read_resident(struct sp_book *book, uint64_t bytes, int64_t now_ns)
{
    int64_t period_ns = bytes < NOTABLE_BYTES ? READING_PERIOD_NS : READING_PERIOD_NS / 10;
    if (now_ns - book->resident.latest_ns >= period_ns)
        sp_resident_note(&book->resident, book->totals, now_ns);
}

static void release(struct sp_book *book, const struct sp_holding *holding,
                    struct sp_holdings *taken)
{
    if (holding->bytes > 0)
        read_resident(book, holding->bytes, sp_clock_ns(CLOCK_MONOTONIC));
    sp_book_release(book, holding);
    if (!taken)
        return;
    struct sp_holding *last = taken->count > 0 ? &taken->each[taken->count - 1] : NULL;
    if (last && last->book == holding->book) {
        last->site = last->bytes > 0 ? last->site : holding->site;
        last->bytes += holding->bytes;
    } else if (taken->count < SP_MOST_HOLDINGS) {
        taken->each[taken->count++] = *holding;
    }
}

static void forget(const struct sp_stack_visit *visit, void *context)
{
    struct event *event = context;
    struct sp_book *book = book_of(visit);
    struct sp_holding holding;
    if (!book)
        return;
    if (event->is_mapping)
        while (
            sp_mappings_take(&book->mappings, event->start, event->start + event->size, &holding))
            release(book, &holding, event->taken);
    else if (sp_blocks_take(event->start, book->number, &holding))
        release(book, &holding, event->taken);
}

static void hold(struct sp_book *book, const struct event *event, struct sp_holding holding)
{
    struct sp_mapping mapping = {event->start, event->start + event->size, holding};
    int64_t now_ns = sp_clock_ns(CLOCK_MONOTONIC);
    if ((event->is_mapping ? sp_mappings_add(&book->mappings, mapping)
                           : sp_blocks_add(event->start, holding)) < 0) {
        book->totals->lost += holding.bytes;
    } else if (holding.bytes > 0) {
        bool is_pool = event->is_mapping && (event->may_be_pool || view.has_own_allocator);
        sp_book_hold(book, &holding, now_ns, !is_pool);
        read_resident(book, holding.bytes, now_ns);
    }
}

/* Whatever was at this address is gone, even if its end was not seen. */
static void make_way(const struct sp_stack_visit *visit, void *context)
{
    struct event *event = context;
    struct sp_book *book = book_of(visit);
    forget(visit, event);
    if (book && event->draw.bytes > 0 && !sp_recording_is_paused(visit->recording))
        event->wanting |= bit_of(book);
    else if (book && event->is_mapping)
        hold(book, event, (struct sp_holding){.book = book->number});
}

static void record(const struct sp_stack_visit *visit, void *context)
{
    struct event *event = context;
    struct sp_book *book = book_of(visit);
    uint64_t bytes = event->draw.bytes;
    if (!book || !(event->wanting & bit_of(book)) ||
        sp_book_count(book, visit, bytes, (double)bytes / (double)event->size) < 0)
        return;
    event->wanting &= ~bit_of(book);
    float variance = bytes > event->size ? (float)bytes * (float)(bytes - event->size) : 0;
    hold(book, event, (struct sp_holding){bytes, variance, book->number, visit->site});
    if (event->draw.interval > book->totals->longest_interval)
        book->totals->longest_interval = event->draw.interval;
    live_bytes = book->totals->live;
}

static void count_loss(const struct sp_stack_visit *visit, void *context)
{
    const struct event *event = context;
    struct sp_book *book = book_of(visit);
    if (book && (event->wanting & bit_of(book)))
        book->totals->lost += event->size;
}

/* A new site must wait while another thread has the journal. If this one has, it is the profiler
 * that allocates. */
static void sample(struct event *event)
{
    sp_stacks_visit(SP_STACKS_FOR_MEMORY, make_way, event);
    for (long attempt = 0; event->wanting && attempt < ATTEMPTS; attempt++) {
        if (attempt > 0)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000L << 4 * attempt}, NULL);
        sp_stacks_capture(SP_STACKS_FOR_MEMORY, NULL, record, event);
    }
    if (event->wanting)
        sp_stacks_visit(SP_STACKS_FOR_MEMORY, count_loss, event);
}

/* The wrappers count the profiler's own small blocks down like any others. So these take part in
 * the draw, or the samples that fall on them would go to the application's next block. */
static void allocated(void *start, size_t size, bool is_mapping, bool may_be_pool,
                      int64_t countdown)
{
    bool is_own = sp_thread_flags.own_work;
    bool counts =
        start && !sp_allocations_were_hidden(countdown) && !(is_own && size >= SP_LEAST_INTERVAL);
    if (counts && book_count == 0) {
        /* It may be too early even to read a clock, as while a sanitizer wraps libc. */
        countdown = SP_LEAST_INTERVAL;
    } else if (counts) {
        int saved_errno = errno;
        struct event event = {.start = (uintptr_t)start,
                              .size = size,
                              .is_mapping = is_mapping,
                              .may_be_pool = may_be_pool,
                              .draw = sp_draw(size, &countdown, live_bytes)};
        if (!is_own && (event.draw.bytes > 0 || is_mapping))
            sample(&event);
        errno = saved_errno;
    }
    sp_allocation_countdown = countdown;
}

static void *on_allocated(void *block, size_t size, int64_t countdown)
{
    allocated(block, size, false, false, countdown);
    return block;
}

static void on_mapped(void *start, size_t size, bool may_be_pool, int64_t countdown)
{
    allocated(start, size, true, may_be_pool, countdown);
}

static void on_freeing(const void *block, struct sp_holdings *taken)
{
    if (sp_blocks_may_have((uintptr_t)block))
        sp_stacks_visit(SP_STACKS_FOR_MEMORY, forget,
                        &(struct event){.start = (uintptr_t)block, .taken = taken});
}

static void on_unmapping(const void *start, size_t size, struct sp_holdings *taken)
{
    struct event event = {(uintptr_t)start, size, .is_mapping = true, .taken = taken};
    if (book_count > 0)
        sp_stacks_visit(SP_STACKS_FOR_MEMORY, forget, &event);
}

static void restore(const struct sp_stack_visit *visit, void *context)
{
    const struct event *event = context;
    struct sp_book *book = book_of(visit);
    for (int i = 0; book && i < event->taken->count; i++)
        if (event->taken->each[i].book == book->number)
            hold(book, event, event->taken->each[i]);
}

static void on_keeping(const void *start, size_t mapped_size, const struct sp_holdings *taken)
{
    struct sp_holdings copy = *taken;
    struct event event = {(uintptr_t)start, mapped_size, mapped_size > 0, .taken = &copy};
    sp_stacks_visit(SP_STACKS_FOR_MEMORY, restore, &event);
}

static const struct sp_memory_hooks hooks = {on_allocated, on_mapped, on_freeing, on_unmapping,
                                             on_keeping};

static void note_resident(const struct sp_stack_visit *visit, void *spacing_ns)
{
    struct sp_book *book = visit->state;
    int64_t now_ns = sp_clock_ns(CLOCK_MONOTONIC);
    if (now_ns - book->resident.latest_ns >= *(int64_t *)spacing_ns && book->pid == getpid())
        sp_resident_note(&book->resident, book->totals, now_ns);
    if (book_of(visit))
        sp_unseen_frees_find(book, *(int64_t *)spacing_ns == 0);
}

/* Reads the resident set size, unless the last reading is younger than `spacing_ns`. */
static void look_at_memory(int64_t spacing_ns)
{
    if (book_count > 0)
        sp_stacks_visit(SP_STACKS_FOR_MEMORY, note_resident, &spacing_ns);
}

static void tick(void)
{
    enum { SPACING_NS = 10000000 };
    look_at_memory(SPACING_NS);
}

static void take_last_look(void)
{
    look_at_memory(0);
}

static void close_book(void *state)
{
    struct sp_book *book = state;
    book_count--;
    sp_sampler_end_ticks();
    sp_blocks_drop(book->number, NULL, NULL);
    sp_book_destroy(book);
}

static void open_book(struct sp_recording *recording)
{
    struct sp_book *book = sp_book_create(recording);
    if (!book) {
        sp_recording_note(recording, "memory is not sampled: there is none left to do it with");
        return;
    }
    book_count++;
    struct sp_error error;
    if (sp_sampler_begin_ticks(tick, &error) < 0) {
        sp_fail(&error, "RSS is read only when memory is allocated or freed: %s", error.text);
        sp_recording_note(recording, error.text);
    }
    if (sp_stacks_attach(recording, SP_STACKS_FOR_MEMORY, book, close_book) < 0) {
        close_book(book);
        return;
    }
    recording->memory = book->totals;
    sp_block_publish(&book->totals->block, SP_BLOCK_MEMORY);
}

static void track(struct sp_recording *recording)
{
    static const struct sp_memory_plugin *plugin;
    static pid_t loading_process;
    SP_OWN_WORK_SCOPE;
    struct sp_error error;
    /* A forked child keeps out of the loader, which another thread may have left half way. */
    if (!plugin || loading_process == getpid()) {
        loading_process = getpid();
        plugin = sp_plugin_load("memory", &error);
        if (plugin) {
            sp_blocks_use_filter(plugin->filter);
            view = plugin->attach(&hooks, &sp_allocation_countdown);
        }
    }
    if (view.gap)
        sp_recording_note(recording, view.gap);
    if (plugin) {
        sp_ending_watch(take_last_look);
        open_book(recording);
    } else {
        sp_fail(&error, "memory is not sampled: %s", error.text);
        sp_recording_note(recording, error.text);
    }
    sp_draw_restart();
}

static bool open_recording(struct sp_recording *recording, const struct sp_options *options)
{
    if (sp_options_number(options, "memory"))
        track(recording);
    return recording->memory != NULL;
}

static void close_recording(struct sp_recording *recording, bool is_normal)
{
    (void)recording, (void)is_normal;
    take_last_look();
}

static bool has_notable_peak(const struct sp_recording *recording)
{
    enum { SLIGHT_BYTES = 8 << 20 };
    return recording->memory->peak >= SLIGHT_BYTES && !sp_stacks_are_absent(recording);
}

const struct sp_module sp_memory_module = {
    .open = open_recording, .close = close_recording, .is_worth_keeping = has_notable_peak};
