#include "runtime/journal/pack.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"

enum { LARGEST_JOURNAL = 1 << 20 };

static bool is_head(const struct sp_pack_entry *entry)
{
    return memcmp(entry->magic, SP_PACK_MAGIC, sizeof entry->magic) == 0 &&
           memchr(entry->name, '\0', sizeof entry->name) && !strchr(entry->name, '/');
}

static bool read_journal(int fd, const struct sp_pack_entry *entry, uint64_t offset,
                         struct sp_journal_header *journal)
{
    return entry->size >= sizeof *journal && entry->size <= LARGEST_JOURNAL &&
           entry->size % SP_BLOCK_ALIGNMENT == 0 &&
           sp_read_at(fd, journal, entry->size, (off_t)offset) == 0 &&
           sp_journal_digest(journal, entry->size) == entry->digest && journal->size == entry->size;
}

/* A kill can tear an entry, with others behind it, so the next head is searched for. */
void sp_pack_visit(const char *path, uint64_t *cursor, sp_pack_visitor *visit, void *context)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    struct sp_journal_header *journal = aligned_alloc(SP_BLOCK_ALIGNMENT, LARGEST_JOURNAL);
    struct sp_pack_entry entry;
    for (bool is_in_step = true; sp_read_at(fd, &entry, sizeof entry, (off_t)*cursor) == 0;) {
        char name[sizeof entry.name + sizeof SP_JOURNAL_SUFFIX];
        *cursor += sizeof entry;
        if (!is_head(&entry)) {
            if (is_in_step)
                visit(NULL, NULL, *cursor, context);
            is_in_step = false;
            continue;
        }
        snprintf(name, sizeof name, "%s" SP_JOURNAL_SUFFIX, entry.name);
        is_in_step = journal && read_journal(fd, &entry, *cursor, journal);
        visit(name, is_in_step ? journal : NULL, *cursor, context);
        *cursor += is_in_step ? entry.size : 0;
    }
    free(journal);
    close(fd);
}
