/* Numbers for the names in a profile: first a member's own, then the same on the whole team. */
#ifndef SP_WRITER_CATALOG_H
#define SP_WRITER_CATALOG_H

#include "mpi/writer/team.h"
#include "runtime/base/intern.h"

/* Keys and details are made of sp_buffer_put_text() and its like. */
enum sp_name_kind {
    SP_NAME_REGION,       /* name; details: tags, category, file and line, and source text */
    SP_NAME_PATH,         /* struct sp_path_key */
    SP_NAME_COUNTER,      /* name, group, back end, scope, symbol */
    SP_NAME_METRIC,       /* name, group, back end, scope, formula */
    SP_NAME_SOURCE_LINE,  /* see collect/line_rows.h */
    SP_NAME_SET,          /* see collect/counter_set.h */
    SP_NAME_COMMUNICATOR, /* id; detail: size, name, ranks */
    SP_NAME_ANNOTATION,   /* text */
    SP_NAME_FRAME,        /* see collect/frames.h */
    SP_NAME_STACK,        /* struct sp_stack_row */
    SP_NAME_TABLE,        /* struct sp_table_description */
    SP_NAME_KINDS
};

struct sp_path_key {
    int32_t parent, region;
};

/* A detail describes a name without being part of it. The first one given stays. */
enum sp_detail {
    SP_DETAIL_TAGS,
    SP_DETAIL_CATEGORY,
    SP_DETAIL_PLACE,
    SP_DETAIL_SOURCE,
    SP_DETAIL_CONSTANTS,
    SP_DETAIL_MEMBERS
};

/* All zeros is an empty catalog. */
struct sp_catalog {
    struct sp_intern names[SP_NAME_KINDS];
    struct sp_intern detail_owners;  /* a detail's kind and the number of its name */
    struct sp_intern detail_texts;   /* the distinct contents */
    struct sp_buffer detail_numbers; /* for each owner, the int32_t number of its content */
    bool failed;                     /* memory ran out; numbers given since are meaningless */
};

/* Returns the key's number, which is the next free one if the key is new. */
int32_t sp_catalog_add(struct sp_catalog *catalog, enum sp_name_kind kind, const void *key,
                       size_t size);

/* Adds a key that was built in a buffer, clears the buffer, and returns the key's number. */
int32_t sp_catalog_add_built(struct sp_catalog *catalog, enum sp_name_kind kind,
                             struct sp_buffer *key);

/* Clears `content`. */
void sp_catalog_describe(struct sp_catalog *catalog, enum sp_detail detail, int32_t name,
                         struct sp_buffer *content);

/* Returns NULL if none was given. */
const char *sp_catalog_detail(const struct sp_catalog *catalog, enum sp_detail detail,
                              int32_t name);

void sp_catalog_clear(struct sp_catalog *catalog);

/* For each kind, an int32_t array from one catalog's numbers to another's. */
struct sp_renumbering {
    struct sp_buffer numbers[SP_NAME_KINDS];
};

/* Returns -1 for a number that it does not cover, such as -1. */
int32_t sp_renumber(const struct sp_renumbering *renumbering, enum sp_name_kind kind,
                    int32_t number);

void sp_renumbering_clear(struct sp_renumbering *renumbering);

/* Collective. Member 0's catalog becomes the team's, in the order in which the members first use
 * each name; every member learns the team's numbers for its own. */
int sp_catalog_unify(struct sp_catalog *catalog, struct sp_team *team,
                     struct sp_renumbering *to_team, struct sp_error *error);

#endif
