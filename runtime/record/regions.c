#include "runtime/record/regions.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/intern.h"
#include "runtime/control.h"
#include "runtime/journal/format.h"
#include "runtime/own_work.h"

enum { PAGE_REGIONS = 1024, FIRST_OWN_ID = SP_REGION_AWAIT + 1 };

static const struct sp_region built_in[FIRST_OWN_ID] = {
    [SP_REGION_ROOT] = {.name = SP_ROOT_REGION},
    [SP_REGION_OVERFLOW] = {.name = SP_OVERFLOW_REGION},
    [SP_REGION_AWAIT] = {.name = SP_AWAIT_REGION},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_intern names; /* a name's number is its id - FIRST_OWN_ID */
static struct sp_intern texts; /* tags, categories and file names, which many regions share */
static struct sp_region *pages[SP_MAX_REGIONS / PAGE_REGIONS];
static atomic_int count;
static const char *_Atomic opt_in_tags = "";

static void lock_regions(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_regions(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(lock_regions, unlock_regions, unlock_regions);
}

/* Ends the name with a hash of all of it, so that distinct names stay distinct. */
static void cut_name(char cut[SP_MAX_NAME + 1], const char *name, size_t length)
{
    int kept = SP_MAX_NAME - 20;
    for (int back = 0; back < 3 && (name[kept] & 0xc0) == 0x80; back++)
        kept--;
    snprintf(cut, SP_MAX_NAME + 1, "%.*s...%016" PRIx64, kept, name, sp_hash(name, length));
}

static const char *keep_text(const char *text)
{
    SP_OWN_WORK_SCOPE;
    int32_t number = sp_intern_add(&texts, text, strnlen(text, SP_MAX_NAME));
    return number < 0 ? NULL : sp_intern_key(&texts, number, NULL);
}

static int find_or_add(const char *name, bool was_cut)
{
    size_t length = strlen(name);
    int number = sp_intern_find(&names, name, length);
    if (number >= 0 || count == SP_MAX_REGIONS)
        return number;
    SP_OWN_WORK_SCOPE;
    struct sp_region **page = &pages[count / PAGE_REGIONS];
    if (!*page)
        *page = calloc(PAGE_REGIONS, sizeof **page);
    if (!*page || (number = sp_intern_add(&names, name, length)) < 0)
        return -1;
    (*page)[number % PAGE_REGIONS].name = sp_intern_key(&names, number, NULL);
    (*page)[number % PAGE_REGIONS].name_was_cut = was_cut;
    count = number + 1;
    return number;
}

int sp_regions_add(const char *name, const char *tags, const char *file, int line)
{
    char cut[SP_MAX_NAME + 1];
    size_t length = strlen(name);
    if (length > SP_MAX_NAME)
        cut_name(cut, name, length);
    lock_regions();
    int number = find_or_add(length > SP_MAX_NAME ? cut : name, length > SP_MAX_NAME);
    if (number >= 0) {
        struct sp_region *region = &pages[number / PAGE_REGIONS][number % PAGE_REGIONS];
        if (tags && *tags && !region->tags)
            region->tags = keep_text(tags);
        if (file && *file && !region->file) {
            region->line = line;
            region->file = keep_text(file);
        }
    }
    unlock_regions();
    return number < 0 ? SP_REGION_OVERFLOW : number + FIRST_OWN_ID;
}

/* Returns NULL for a built-in region, and for an id that was never given out. */
static struct sp_region *added_region(int id)
{
    int number = id - FIRST_OWN_ID;
    return id >= FIRST_OWN_ID && number < count
               ? &pages[number / PAGE_REGIONS][number % PAGE_REGIONS]
               : NULL;
}

void sp_regions_set_category(int id, const char *category)
{
    lock_regions();
    struct sp_region *region = added_region(id);
    if (region)
        region->category = keep_text(category);
    unlock_regions();
}

void sp_regions_mark_traced(int id)
{
    struct sp_region *region = added_region(id);
    if (region)
        region->is_traced = true;
}

void sp_regions_mark_strayed(int id)
{
    struct sp_region *region = added_region(id);
    if (region)
        region->has_strayed = true;
}

const struct sp_region *sp_regions_get(int id)
{
    return id > 0 && id < FIRST_OWN_ID ? &built_in[id] : added_region(id);
}

void sp_region_retag(int id, const char *tags)
{
    lock_regions();
    struct sp_region *region = added_region(id);
    if (region)
        region->tags = *tags ? keep_text(tags) : NULL;
    unlock_regions();
}

void sp_regions_set_opt_in_tags(const char *tags)
{
    lock_regions();
    const char *kept = keep_text(tags);
    if (kept)
        opt_in_tags = kept;
    unlock_regions();
}

const char *sp_regions_opt_in_tags(void)
{
    return opt_in_tags;
}

/* Moves past one item of a comma-separated list, and returns its length without blanks. */
static size_t next_item(const char **list, const char **item)
{
    *item = *list + strspn(*list, ", ");
    size_t length = strcspn(*item, ",");
    *list = *item + length;
    while (length > 0 && (*item)[length - 1] == ' ')
        length--;
    return length;
}

static bool is_listed(const char *list, const char *tag, size_t length)
{
    const char *item;
    for (size_t item_length; (item_length = next_item(&list, &item)) > 0;)
        if (item_length == length && memcmp(item, tag, length) == 0)
            return true;
    return false;
}

bool sp_region_has_tag_of_both(const struct sp_region *region, const char *one, const char *other)
{
    const char *list = region->tags;
    const char *own;
    for (size_t length; list && (length = next_item(&list, &own)) > 0;)
        if (is_listed(one, own, length) && is_listed(other, own, length))
            return true;
    return false;
}

bool sp_region_has_tag(const struct sp_region *region, const char *tags)
{
    return sp_region_has_tag_of_both(region, tags, tags);
}
