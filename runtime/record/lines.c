#include "runtime/record/lines.h"

#include <stdlib.h>
#include <string.h>

enum { TEXTS = 4, MAX_TEXT = 4096 };

/* Returns the bytes that matter: those before `text`, and the four texts. */
static size_t describe(struct sp_line_block *block, const struct sp_source_line *line)
{
    const char *texts[TEXTS] = {line->region, line->file, line->function, line->text};
    *block = (struct sp_line_block){.first_line = line->first_line, .line = line->line};
    char *next = block->text;
    for (int i = 0; i < TEXTS; i++) {
        next = mempcpy(next, texts[i], strnlen(texts[i], MAX_TEXT));
        *next++ = '\0';
    }
    return (size_t)(next - (char *)block);
}

/* The caller holds the lock. */
static struct sp_line_block *find_or_add(struct sp_recording *recording,
                                         const struct sp_line_block *blank, size_t size)
{
    size_t count = recording->known_lines.count;
    int32_t number = sp_intern_find(&recording->known_lines, blank, size);
    if (number >= 0)
        return recording->lines[number];
    if ((count & (count - 1)) == 0) {
        void *lines = reallocarray((void *)recording->lines, 2 * count + 1, sizeof(void *));
        if (!lines)
            return NULL;
        recording->lines = (struct sp_line_block **)lines;
    }
    struct sp_line_block *block = sp_store_allocate(&recording->store, size, NULL);
    if (!block || sp_intern_add(&recording->known_lines, blank, size) < 0)
        return NULL;
    memcpy(&block->block + 1, &blank->block + 1, size - sizeof block->block);
    sp_block_publish(&block->block, SP_BLOCK_LINE);
    return recording->lines[count] = block;
}

void sp_lines_count(struct sp_recording *recording, const struct sp_source_line *line, int64_t hits,
                    int64_t time_ns)
{
    struct sp_line_block *blank = malloc(sizeof *blank + (size_t)TEXTS * (MAX_TEXT + 1));
    pthread_mutex_lock(&recording->lock);
    struct sp_line_block *block =
        blank ? find_or_add(recording, blank, describe(blank, line)) : NULL;
    if (block)
        *(volatile sp_pair *)&block->hits =
            (sp_pair){block->hits + (uint64_t)hits, block->time_ns + (uint64_t)time_ns};
    pthread_mutex_unlock(&recording->lock);
    free(blank);
    if (!block)
        sp_recording_report(recording, SP_TROUBLE_NO_MEMORY,
                            "memory ran out, so some lines were not recorded");
}
