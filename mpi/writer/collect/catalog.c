#include "mpi/writer/collect/catalog.h"

#include "mpi/writer/row_types.h"

struct detail_owner {
    int32_t detail, name;
};

static const enum sp_name_kind described_kinds[] = {
    [SP_DETAIL_TAGS] = SP_NAME_REGION,   [SP_DETAIL_CATEGORY] = SP_NAME_REGION,
    [SP_DETAIL_PLACE] = SP_NAME_REGION,  [SP_DETAIL_SOURCE] = SP_NAME_REGION,
    [SP_DETAIL_CONSTANTS] = SP_NAME_SET, [SP_DETAIL_MEMBERS] = SP_NAME_COMMUNICATOR};

static int32_t intern(struct sp_catalog *catalog, struct sp_intern *table, const void *key,
                      size_t size)
{
    int32_t number = catalog->failed ? -1 : sp_intern_add(table, key, size);
    catalog->failed = number < 0;
    return catalog->failed ? 0 : number;
}

int32_t sp_catalog_add(struct sp_catalog *catalog, enum sp_name_kind kind, const void *key,
                       size_t size)
{
    return intern(catalog, &catalog->names[kind], key, size);
}

int32_t sp_catalog_add_built(struct sp_catalog *catalog, enum sp_name_kind kind,
                             struct sp_buffer *key)
{
    catalog->failed |= key->failed;
    int32_t number = sp_catalog_add(catalog, kind, key->data, key->size);
    sp_buffer_clear(key);
    return number;
}

static void describe(struct sp_catalog *catalog, struct detail_owner owner, const void *content,
                     size_t size)
{
    if (sp_intern_find(&catalog->detail_owners, &owner, sizeof owner) >= 0)
        return;
    intern(catalog, &catalog->detail_owners, &owner, sizeof owner);
    int32_t number = intern(catalog, &catalog->detail_texts, content, size);
    sp_buffer_put(&catalog->detail_numbers, &number, sizeof number);
    catalog->failed |= catalog->detail_numbers.failed;
}

void sp_catalog_describe(struct sp_catalog *catalog, enum sp_detail detail, int32_t name,
                         struct sp_buffer *content)
{
    catalog->failed |= content->failed;
    describe(catalog, (struct detail_owner){detail, name}, sp_buffer_text(content), content->size);
    sp_buffer_clear(content);
}

static const char *detail_content(const struct sp_catalog *catalog, int32_t owner, size_t *size)
{
    const int32_t *numbers = (const int32_t *)catalog->detail_numbers.data;
    return sp_intern_key(&catalog->detail_texts, numbers[owner], size);
}

const char *sp_catalog_detail(const struct sp_catalog *catalog, enum sp_detail detail, int32_t name)
{
    struct detail_owner key = {detail, name};
    int32_t owner = sp_intern_find(&catalog->detail_owners, &key, sizeof key);
    return owner < 0 ? NULL : detail_content(catalog, owner, NULL);
}

void sp_catalog_clear(struct sp_catalog *catalog)
{
    for (int kind = 0; kind < SP_NAME_KINDS; kind++)
        sp_intern_clear(&catalog->names[kind]);
    sp_intern_clear(&catalog->detail_owners);
    sp_intern_clear(&catalog->detail_texts);
    sp_buffer_clear(&catalog->detail_numbers);
    catalog->failed = false;
}

int32_t sp_renumber(const struct sp_renumbering *renumbering, enum sp_name_kind kind,
                    int32_t number)
{
    const struct sp_buffer *numbers = &renumbering->numbers[kind];
    bool is_covered = numbers->data && (size_t)number < numbers->size / sizeof number;
    return is_covered ? ((const int32_t *)numbers->data)[number] : -1;
}

void sp_renumbering_clear(struct sp_renumbering *renumbering)
{
    for (int kind = 0; kind < SP_NAME_KINDS; kind++)
        sp_buffer_clear(&renumbering->numbers[kind]);
}

static void put_sized(struct sp_buffer *message, const void *data, size_t size)
{
    sp_buffer_put_number(message, (int64_t)size);
    sp_buffer_put(message, data, size);
}

static const char *take_sized(const char **cursor, size_t *size)
{
    *size = (size_t)sp_take_number(cursor);
    *cursor += *size;
    return *cursor - *size;
}

static void pack(const struct sp_catalog *catalog, struct sp_buffer *message)
{
    size_t size;
    for (int kind = 0; kind < SP_NAME_KINDS; kind++) {
        sp_buffer_put_number(message, catalog->names[kind].count);
        for (int32_t i = 0; i < (int32_t)catalog->names[kind].count; i++) {
            const void *key = sp_intern_key(&catalog->names[kind], i, &size);
            put_sized(message, key, size);
        }
    }
    sp_buffer_put_number(message, catalog->detail_owners.count);
    for (int32_t i = 0; i < (int32_t)catalog->detail_owners.count; i++) {
        sp_buffer_put(message, sp_intern_key(&catalog->detail_owners, i, NULL),
                      sizeof(struct detail_owner));
        const char *content = detail_content(catalog, i, &size);
        put_sized(message, content, size);
    }
}

static void merge_name(struct sp_catalog *catalog, enum sp_name_kind kind, const char **cursor,
                       struct sp_renumbering *to_ours)
{
    size_t size;
    const char *key = take_sized(cursor, &size);
    struct sp_path_key path;
    struct sp_stack_row stack;
    if (kind == SP_NAME_PATH) {
        sp_take(&key, &path, sizeof path);
        path.parent = sp_renumber(to_ours, SP_NAME_PATH, path.parent);
        path.region = sp_renumber(to_ours, SP_NAME_REGION, path.region);
        key = (const char *)&path;
    } else if (kind == SP_NAME_STACK) {
        sp_take(&key, &stack, sizeof stack);
        stack.parent = sp_renumber(to_ours, SP_NAME_STACK, stack.parent);
        stack.frame = sp_renumber(to_ours, SP_NAME_FRAME, stack.frame);
        key = (const char *)&stack;
    }
    int32_t number = sp_catalog_add(catalog, kind, key, size);
    sp_buffer_put(&to_ours->numbers[kind], &number, sizeof number);
    catalog->failed |= to_ours->numbers[kind].failed;
}

static void merge(struct sp_catalog *catalog, const char *cursor, struct sp_renumbering *to_ours)
{
    for (int kind = 0; kind < SP_NAME_KINDS; kind++) {
        for (int64_t left = sp_take_number(&cursor); left > 0; left--) {
            merge_name(catalog, kind, &cursor, to_ours);
            if (catalog->failed)
                return;
        }
    }
    for (int64_t left = sp_take_number(&cursor); left > 0; left--) {
        struct detail_owner owner;
        size_t size;
        sp_take(&cursor, &owner, sizeof owner);
        const char *content = take_sized(&cursor, &size);
        owner.name = sp_renumber(to_ours, described_kinds[owner.detail], owner.name);
        describe(catalog, owner, content, size);
    }
}

static void merge_child(struct sp_catalog *catalog, struct sp_team *team, int child,
                        struct sp_renumbering *to_ours)
{
    struct sp_buffer message = {0};
    sp_team_receive(team, child, &message);
    catalog->failed |= message.failed;
    if (!catalog->failed)
        merge(catalog, message.data, to_ours);
    sp_buffer_clear(&message);
}

/* Sends the catalog up the tree, and gets the team's numbers back. */
static void ask_parent(struct sp_catalog *catalog, struct sp_team *team,
                       struct sp_renumbering *to_team)
{
    int parent = sp_team_parent(team);
    struct sp_buffer message = {.failed = catalog->failed};
    if (parent >= 0) {
        if (!catalog->failed)
            pack(catalog, &message);
        sp_team_send(team, parent, &message);
        sp_buffer_clear(&message);
        sp_team_receive(team, parent, &message);
    }
    catalog->failed |= message.failed;
    const char *cursor = message.data;
    for (int kind = 0; kind < SP_NAME_KINDS && !catalog->failed; kind++) {
        uint32_t count = catalog->names[kind].count;
        int32_t *numbers = sp_buffer_extend(&to_team->numbers[kind], count * sizeof *numbers);
        if (!numbers)
            catalog->failed = true;
        else if (parent >= 0)
            sp_take(&cursor, numbers, count * sizeof *numbers);
        else
            for (uint32_t i = 0; i < count; i++)
                numbers[i] = (int32_t)i;
    }
    sp_buffer_clear(&message);
}

static void answer_child(const struct sp_catalog *catalog, struct sp_team *team, int child,
                         const struct sp_renumbering *to_ours, const struct sp_renumbering *to_team)
{
    struct sp_buffer message = {.failed = catalog->failed};
    for (int kind = 0; kind < SP_NAME_KINDS && !message.failed; kind++) {
        for (size_t i = 0; i < to_ours->numbers[kind].size / sizeof(int32_t); i++) {
            int32_t number = sp_renumber(to_team, kind, sp_renumber(to_ours, kind, (int32_t)i));
            sp_buffer_put(&message, &number, sizeof number);
        }
    }
    sp_team_send(team, child, &message);
    sp_buffer_clear(&message);
}

int sp_catalog_unify(struct sp_catalog *catalog, struct sp_team *team,
                     struct sp_renumbering *to_team, struct sp_error *error)
{
    int children[SP_TEAM_MAX_CHILDREN];
    struct sp_renumbering to_ours[SP_TEAM_MAX_CHILDREN] = {0};
    int count = sp_team_children(team, children);
    for (int i = 0; i < count; i++)
        merge_child(catalog, team, children[i], &to_ours[i]);
    ask_parent(catalog, team, to_team);
    for (int i = count - 1; i >= 0; i--) {
        answer_child(catalog, team, children[i], &to_ours[i], to_team);
        sp_renumbering_clear(&to_ours[i]);
    }
    return sp_team_agree(team, catalog->failed ? sp_out_of_memory(error) : 0, error);
}
