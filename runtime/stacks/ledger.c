#include "runtime/stacks/ledger.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { BUCKET_BITS = 14, MAX_CODES = 1 << 15, MAX_NAME = 1024, DIGITS = 19 };
enum { ABSENT = -1, BUSY = -2, FULL = -3 };

struct key {
    uint64_t first, second;
};

/* Numbers keys from 0. Links are 1 + a number, or 0. */
struct table {
    uint32_t count;
    uint32_t buckets[1 << BUCKET_BITS];
    struct entry {
        struct key key;
        uint32_t next;
    } entries[SP_MAX_STACK_FRAMES];
};

/* Large, but only the pages in use take memory. */
struct sp_ledger {
    struct sp_recording *recording;
    struct sp_stack_frames_block *frames_block;
    struct sp_sites_block *site_blocks[SP_MAX_SITES / SP_SITES_PER_BLOCK + 1];
    char texts[PATH_MAX + MAX_NAME + DIGITS + 1];
    struct table codes, frames, sites;
};

struct sp_ledger *sp_ledger_create(struct sp_recording *recording)
{
    struct sp_ledger *ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ledger == MAP_FAILED)
        return NULL;
    madvise(ledger, sizeof *ledger, MADV_NOHUGEPAGE);
    ledger->recording = recording;
    return ledger;
}

void sp_ledger_destroy(struct sp_ledger *ledger)
{
    if (ledger)
        munmap(ledger, sizeof *ledger);
}

static uint32_t *bucket_of(struct table *table, struct key key)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return &table->buckets[(key.first * odd + key.second) * odd >> (64 - BUCKET_BITS)];
}

static int32_t find(struct table *table, struct key key)
{
    uint32_t link = *bucket_of(table, key);
    while (link && memcmp(&table->entries[link - 1].key, &key, sizeof key) != 0)
        link = table->entries[link - 1].next;
    return (int32_t)link - 1;
}

static int32_t insert(struct table *table, struct key key)
{
    uint32_t *bucket = bucket_of(table, key);
    table->entries[table->count] = (struct entry){key, *bucket};
    *bucket = ++table->count;
    return (int32_t)table->count - 1;
}

static uint64_t hash_of(struct sp_python_text text)
{
    return sp_hash(text.characters, (size_t)text.length * text.width);
}

static size_t put_text(char *out, const char *text, size_t room)
{
    size_t length = strnlen(text, room - 1);
    *(char *)mempcpy(out, text, length) = '\0';
    return length + 1;
}

static size_t put_instant(char *out, int64_t ns)
{
    for (int i = DIGITS; i-- > 0; ns /= 10)
        out[i] = (char)('0' + (ns > 0 ? ns % 10 : 0));
    out[DIGITS] = '\0';
    return DIGITS + 1;
}

static size_t describe_code(char *texts, const struct sp_joined_frame *frame)
{
    if (frame->python) {
        size_t size = sp_python_encode(frame->python->file, texts, PATH_MAX);
        size += sp_python_encode(frame->python->function, texts + size, MAX_NAME);
        return size + put_instant(texts + size, sp_python_start_ns());
    }
    const struct sp_binary *binary = frame->native->binary;
    size_t size = put_text(texts, binary->file, PATH_MAX);
    size += put_text(texts + size, binary->build_id, MAX_NAME);
    return size + put_instant(texts + size, binary->seen_ns);
}

/* Python's code goes by its names, since its address may soon be another's. */
static int32_t add_code(struct sp_ledger *ledger, const struct sp_joined_frame *frame)
{
    struct key key = {frame->python ? hash_of(frame->python->file) : 0,
                      frame->python ? hash_of(frame->python->function)
                                    : frame->native->binary->number};
    int32_t number = find(&ledger->codes, key);
    if (number != ABSENT)
        return number;
    if (ledger->codes.count == MAX_CODES)
        return FULL;
    size_t size = describe_code(ledger->texts, frame);
    struct sp_text_block *block =
        sp_recording_try_allocate(ledger->recording, sizeof *block + size);
    if (!block)
        return BUSY;
    block->number = ledger->codes.count;
    block->value = frame->python != NULL;
    memcpy(block->text, ledger->texts, size);
    sp_block_publish(&block->block, SP_BLOCK_CODE);
    return insert(&ledger->codes, key);
}

static int32_t add_frame(struct sp_ledger *ledger, int32_t parent,
                         const struct sp_joined_frame *frame)
{
    int32_t code = add_code(ledger, frame);
    if (code < 0)
        return code;
    uint64_t place = frame->python ? (uint64_t)frame->python->line
                                   : frame->native->address - frame->native->binary->bias;
    struct key key = {(uint64_t)(uint32_t)parent << 32 | (uint32_t)code, place};
    int32_t number = find(&ledger->frames, key);
    if (number != ABSENT)
        return number;
    if (ledger->frames.count == SP_MAX_STACK_FRAMES)
        return FULL;
    uint32_t index = ledger->frames.count % SP_FRAMES_PER_BLOCK;
    if (index == 0) {
        struct sp_stack_frames_block *block =
            sp_recording_try_allocate(ledger->recording, sizeof *block);
        if (!block)
            return BUSY;
        block->first = ledger->frames.count;
        sp_block_publish(&block->block, SP_BLOCK_STACK_FRAMES);
        ledger->frames_block = block;
    }
    struct sp_stack_frame_entry *entry = &ledger->frames_block->frames[index];
    entry->parent = parent;
    entry->place = place;
    atomic_thread_fence(memory_order_release);
    entry->code = (uint32_t)code + 1;
    return insert(&ledger->frames, key);
}

struct sp_site_entry *sp_ledger_site(const struct sp_ledger *ledger, int32_t number)
{
    return &ledger->site_blocks[number / SP_SITES_PER_BLOCK]->sites[number % SP_SITES_PER_BLOCK];
}

static int32_t add_site(struct sp_ledger *ledger, struct sp_site_key site, uint32_t limit)
{
    struct key key;
    memcpy(&key, &site, sizeof key);
    int32_t number = find(&ledger->sites, key);
    uint32_t count = ledger->sites.count;
    if (number != ABSENT || count >= limit)
        return number != ABSENT ? number : FULL;
    if (count % SP_SITES_PER_BLOCK == 0) {
        struct sp_sites_block *block = sp_recording_try_allocate(ledger->recording, sizeof *block);
        if (!block)
            return BUSY;
        block->first = count;
        sp_block_publish(&block->block, SP_BLOCK_SITES);
        ledger->site_blocks[count / SP_SITES_PER_BLOCK] = block;
    }
    struct sp_site_entry *entry = sp_ledger_site(ledger, (int32_t)count);
    prctl(PR_GET_NAME, entry->thread_name);
    entry->key = (struct sp_site_key){0, site.lane, site.node, site.stack};
    atomic_thread_fence(memory_order_release);
    entry->key.tid = site.tid;
    return insert(&ledger->sites, key);
}

/* As room runs out, new sites give up their thread, then their stack, and last their region. */
static int32_t add_nearest_site(struct sp_ledger *ledger, struct sp_site_key key)
{
    int32_t number = add_site(ledger, key, SP_MAX_SITES / 2);
    key.tid = SP_OTHER_THREADS;
    if (number == FULL)
        number = add_site(ledger, key, SP_MAX_SITES / 16 * 15);
    key.stack = -1;
    if (number == FULL)
        number = add_site(ledger, key, SP_MAX_SITES - 1);
    key.lane = key.node = -1;
    return number == FULL ? add_site(ledger, key, SP_MAX_SITES) : number;
}

int32_t sp_ledger_add(struct sp_ledger *ledger, struct sp_site_key key,
                      const struct sp_joined_frame *frames, size_t count)
{
    key.stack = -1;
    while (count-- > 0) {
        int32_t number = add_frame(ledger, key.stack, &frames[count]);
        if (number == BUSY)
            return -1;
        if (number == FULL)
            break;
        key.stack = number;
    }
    int32_t site = add_nearest_site(ledger, key);
    return site < 0 ? -1 : site;
}

struct sp_site_key sp_ledger_key(const struct sp_ledger *ledger, int32_t site)
{
    struct sp_site_key key;
    memcpy(&key, &ledger->sites.entries[site].key, sizeof key);
    return key;
}

struct sp_stack_frame_entry sp_ledger_frame(const struct sp_ledger *ledger, int32_t number)
{
    struct key key = ledger->frames.entries[number].key;
    return (struct sp_stack_frame_entry){(uint32_t)key.first + 1, (int32_t)(key.first >> 32),
                                         key.second};
}

bool sp_ledger_is_empty(const struct sp_ledger *ledger)
{
    return ledger->sites.count == 0;
}
