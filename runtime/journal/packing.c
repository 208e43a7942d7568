#include "runtime/journal/packing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"

struct entry {
    alignas(SP_BLOCK_ALIGNMENT) struct sp_pack_entry head;
    char journal[2 * SP_MAX_BLOCK_SIZE];
    size_t size;
    bool is_full;
};

static uint32_t event_words(const struct sp_lane_block *lane)
{
    return lane->window ? (uint32_t)lane->position : 0;
}

static uint32_t message_words(const struct sp_lane_block *lane)
{
    return lane->message_window ? ((uint32_t)lane->message_position + 7) / 8 : 0;
}

uint64_t sp_packing_count_words(const struct sp_store *store)
{
    uint64_t words = 0;
    for (const struct sp_block *block = NULL; (block = sp_store_next_block(store, block));)
        if (block->type == SP_BLOCK_LANE)
            words += event_words((const void *)block) + message_words((const void *)block);
    return words;
}

static void locate_pack(char path[PATH_MAX], const struct sp_store *store)
{
    sp_path(path, "%.*s" SP_PACK_FILE, (int)(basename(store->path) - store->path), store->path);
}

uint64_t sp_packing_backlog(const struct sp_store *store)
{
    char path[PATH_MAX];
    struct stat status;
    locate_pack(path, store);
    return stat(path, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
}

/* Adds a block that has the first `size` bytes of `source`. Returns NULL if it does not fit. */
static void *add_block(struct entry *entry, const void *source, size_t size)
{
    size_t padded = (size + SP_BLOCK_ALIGNMENT - 1) / SP_BLOCK_ALIGNMENT * SP_BLOCK_ALIGNMENT;
    if ((entry->is_full |= padded > sizeof entry->journal - entry->size))
        return NULL;
    struct sp_block *block = memset(entry->journal + entry->size, 0, padded);
    memcpy(block, source, size);
    block->size = (uint32_t)padded;
    entry->size += padded;
    return block;
}

/* Returns its offset, or 0 for none. */
static uint64_t add_window(struct entry *entry, const struct sp_block *window, uint32_t words)
{
    uint64_t offset = entry->size;
    size_t size = offsetof(struct sp_window_block, words) + words * sizeof(uint64_t);
    return words && window && size <= window->size && add_block(entry, window, size) ? offset : 0;
}

static void add_lane(struct entry *entry, const struct sp_store *store,
                     const struct sp_block *block, bool with_windows)
{
    struct sp_lane_block *lane = add_block(entry, block, block->size);
    if (!lane)
        return;
    lane->flags |= SP_LANE_TIMELINE_STOPPED;
    lane->window =
        add_window(entry, sp_store_at(store, lane->window), with_windows ? event_words(lane) : 0);
    lane->message_window = add_window(entry, sp_store_at(store, lane->message_window),
                                      with_windows ? message_words(lane) : 0);
}

/* Nodes that are not in use are zeros, which no node in use is. */
static void add_nodes(struct entry *entry, const struct sp_nodes_block *block, size_t node_size)
{
    static const struct sp_node unused;
    uint32_t count = block->capacity;
    if (sizeof *block + count * node_size > block->block.size)
        return;
    while (count > 0 && memcmp(block->nodes + (count - 1) * node_size, &unused, sizeof unused) == 0)
        count--;
    struct sp_nodes_block *copy = add_block(entry, block, sizeof *block + count * node_size);
    if (copy)
        copy->capacity = count;
}

static void add_note(struct entry *entry, const char *text)
{
    struct {
        struct sp_block block;
        int64_t number;
        double value;
        char text[256];
    } note = {.block = {.type = SP_BLOCK_NOTE}};
    snprintf(note.text, sizeof note.text, "%s", text);
    add_block(entry, &note, offsetof(struct sp_text_block, text) + strlen(note.text) + 1);
}

/* Of a child's properties, readers use only those of its counters. */
static bool is_needed(const struct sp_block *block)
{
    const struct sp_text_block *property = (const void *)block;
    if (block->type == SP_BLOCK_PROPERTY)
        return strncmp(property->text, "counter_", strlen("counter_")) == 0;
    return block->type != SP_BLOCK_NONE && block->type != SP_BLOCK_WINDOW;
}

static void fill(struct entry *entry, const struct sp_store *store, const char *note)
{
    struct sp_journal_header *header = memcpy(entry->journal, store->header, sizeof *header);
    entry->size = sizeof *header;
    entry->is_full = false;
    for (const struct sp_block *block = NULL; (block = sp_store_next_block(store, block));)
        if (block->type == SP_BLOCK_LANE)
            add_lane(entry, store, block, !note);
        else if (block->type == SP_BLOCK_NODES)
            add_nodes(entry, (const void *)block, header->node_size);
        else if (is_needed(block))
            add_block(entry, block, block->size);
    if (note)
        add_note(entry, note);
    header->size = entry->size;
    const char *name = basename(store->path);
    entry->head = (struct sp_pack_entry){.size = entry->size,
                                         .digest = sp_journal_digest(header, entry->size)};
    memcpy(entry->head.magic, SP_PACK_MAGIC, sizeof entry->head.magic);
    snprintf(entry->head.name, sizeof entry->head.name, "%.*s", (int)strcspn(name, "."), name);
}

/* One write appends the entry, so that those of processes which end together do not mix. */
int sp_packing_append(const struct sp_store *store, const char *note)
{
    struct entry entry;
    char path[PATH_MAX];
    fill(&entry, store, note);
    locate_pack(path, store);
    int fd = entry.is_full
                 ? -1
                 : open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    size_t size = sizeof entry.head + entry.size;
    /* Others append too, so it must stay well within a limit on its size. */
    bool is_written = sp_size_allowed(2 * ((uint64_t)lseek(fd, 0, SEEK_END) + sizeof entry)) &&
                      write(fd, &entry, size) == (ssize_t)size;
    if (close(fd) < 0 || !is_written)
        return -1;
    unlink(store->path);
    return 0;
}
