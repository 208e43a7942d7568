/* The process's regions. An id is the same in every run and thread. regions.c also defines
 * sp_region_retag(). Thread-safe, and errno is kept. */
#ifndef SP_RECORD_REGIONS_H
#define SP_RECORD_REGIONS_H

#include <stdbool.h>

enum {
    /* No region has id 0, which is what a variable holds that was never set. */
    SP_REGION_ROOT = 1,
    SP_REGION_OVERFLOW = 2,
    SP_REGION_AWAIT = 3,
    SP_MAX_REGIONS = 1 << 20,
    SP_MAX_NAME = 4096, /* bytes */
};

/* Never moves, and is never freed. */
struct sp_region {
    const char *name;
    const char *_Atomic tags;     /* or NULL */
    const char *_Atomic file;     /* or NULL; set after `line` */
    const char *_Atomic category; /* or NULL, which leaves it to the tags; see category.h */
    int line;
    bool name_was_cut;
    _Atomic bool is_traced;   /* see traced.h */
    _Atomic bool has_strayed; /* a generator has ended it on a thread where it was not open */
};

/* Returns the id of the region with this name, which is added if need be. Past the limit on
 * regions, or without memory, the id is SP_REGION_OVERFLOW. */
int sp_regions_add(const char *name, const char *tags, const char *file, int line);

void sp_regions_set_category(int id, const char *category);
void sp_regions_mark_traced(int id);
void sp_regions_mark_strayed(int id);

/* Returns NULL for an id that was never given out. Takes no lock. */
const struct sp_region *sp_regions_get(int id);

/* The opt-in tags, comma-separated. The text is never freed, and new tags have a new address. */
void sp_regions_set_opt_in_tags(const char *tags);
const char *sp_regions_opt_in_tags(void);

/* Whether the region has one of the comma-separated tags. */
bool sp_region_has_tag(const struct sp_region *region, const char *tags);

/* Whether the region has a tag that is in both of these lists. */
bool sp_region_has_tag_of_both(const struct sp_region *region, const char *one, const char *other);

#endif
