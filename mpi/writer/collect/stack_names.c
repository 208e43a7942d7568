#include "mpi/writer/collect/stack_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/frames.h"
#include "mpi/writer/symbols/allocators.h"
#include "mpi/writer/symbols/file_ages.h"
#include "runtime/base/install.h"
#include "runtime/plugins/symbols.h"

enum { MOST_NOTED_FILES = 5 };

struct module {
    struct sp_symbol_file *symbols; /* or NULL */
    int64_t built_ns;               /* at the latest */
};

struct claimed_frame {
    int32_t frame, claim;
    enum sp_allocator_part allocator_part;
    bool needs_note; /* on its stale source file */
};

/* Ranks run the same code, so each place is resolved once. */
struct naming {
    struct sp_catalog *catalog;
    const struct sp_symbols_plugin *plugin; /* or NULL */
    struct sp_error absence;                /* of the plugin */
    struct sp_file_ages ages;
    struct sp_intern module_keys, places;
    struct sp_buffer modules; /* by number in module_keys */
    struct sp_buffer spans;   /* by number in `places`: its part of `frames` */
    struct sp_buffer frames;  /* struct claimed_frame, outermost first */
    size_t last_note;         /* the rank's notes up to this one name their files */

    /* Of the place that is being resolved. */
    const struct sp_code *code;
    const struct module *module;
};

struct charged_stack {
    int32_t stack;
    struct claimed_frame charged;
};

struct named_stack {
    struct charged_stack whole, caller; /* the second lacks the allocator's frames at the end */
    bool is_in_allocator;
};

/* A file that is absent on this machine has no text anyway, and only Python's must have been here.
 * A notebook's cells have names of files that never exist. */
static bool is_source_stale(struct naming *naming, const char *file)
{
    const struct sp_code *code = naming->code;
    struct sp_file_age age = sp_file_age(&naming->ages, file);
    if (age.is_missing)
        return code->is_python && !strstr(file, "/ipykernel_");
    return (code->loaded_ns && age.changed_ns > code->loaded_ns) ||
           (!code->is_python && age.written_ns > naming->module->built_ns);
}

static void add_frame(struct naming *naming, const struct sp_frame_row *row)
{
    bool is_stale = is_source_stale(naming, row->file);
    struct claimed_frame frame = {.frame = sp_frame_add(naming->catalog, row, is_stale)};
    if (naming->catalog->failed)
        return;
    struct sp_frame_row named = sp_frame_named(naming->catalog, frame.frame);
    frame.claim = sp_frame_claim(&named);
    frame.needs_note = is_stale && (named.own || naming->code->is_python);
    if (!naming->code->is_python)
        frame.allocator_part = sp_allocator_part(row->function, row->module);
    sp_buffer_put(&naming->frames, &frame, sizeof frame);
}

static void add_native_frame(const char *function, const char *file, int line, void *context)
{
    struct naming *naming = context;
    add_frame(naming,
              &(struct sp_frame_row){function, file, naming->code->file, "native", "", line, 0});
}

/* A build id tells whether a file is the one that ran. Without one, only its age does. */
static bool has_changed(struct naming *naming, const struct sp_code *code)
{
    return (code->is_python || !*code->name) && code->loaded_ns &&
           sp_file_age(&naming->ages, code->file).changed_ns > code->loaded_ns;
}

static struct module open_module(struct naming *naming, const struct sp_code *code)
{
    if (code->is_python || !naming->plugin || has_changed(naming, code))
        return (struct module){0};
    /* The kernel marks a file that was replaced, perhaps by the same build. */
    static const char mark[] = " (deleted)";
    char path[PATH_MAX];
    size_t length = strlen(code->file);
    if (*code->name && length > strlen(mark) && !strcmp(code->file + length - strlen(mark), mark))
        length -= strlen(mark);
    snprintf(path, sizeof path, "%.*s", (int)length, code->file);
    return (struct module){naming->plugin->open(path, code->name),
                           sp_file_age(&naming->ages, path).changed_ns};
}

static int32_t number_code(struct naming *naming, const struct sp_code *code)
{
    struct sp_buffer key = {0};
    sp_buffer_put_text(&key, code->file);
    sp_buffer_put_text(&key, code->name);
    sp_buffer_put_number(&key, has_changed(naming, code));
    uint32_t known = naming->module_keys.count;
    int32_t number = key.failed ? -1 : sp_intern_add(&naming->module_keys, key.data, key.size);
    sp_buffer_clear(&key);
    if (number == (int32_t)known) {
        struct module module = open_module(naming, code);
        sp_buffer_put(&naming->modules, &module, sizeof module);
    }
    return naming->modules.failed ? -1 : number;
}

static void resolve(struct naming *naming, const struct sp_stack_frame *frame,
                    const struct module *module)
{
    const struct sp_code *code = naming->code = frame->code;
    naming->module = module;
    if (code->is_python)
        add_frame(naming, &(struct sp_frame_row){code->name, code->file, "", "python", "",
                                                 (int32_t)frame->place, 0});
    else if (module->symbols)
        naming->plugin->resolve(module->symbols, frame->place, add_native_frame, naming);
    else
        add_native_frame(*code->file ? basename(code->file) : "(generated code)", "", -1, naming);
}

static void note_lost_symbols(const struct naming *naming, struct sp_rank *rank, const char *file)
{
    struct sp_error note;
    if (naming->plugin)
        sp_fail(&note, "%s has changed or gone since it ran, so its functions have no names", file);
    else
        sp_fail(&note, "native functions have no names: %s", naming->absence.text);
    sp_rank_add_note(rank, note.text);
}

static void note_lost_text(const struct naming *naming, struct sp_rank *rank, int32_t frame)
{
    struct sp_error note;
    if (rank->note_count <= naming->last_note)
        sp_fail(&note, "%s has changed or gone since %s, so its lines have no text",
                sp_frame_named(naming->catalog, frame).file,
                *sp_frame_named(naming->catalog, frame).module ? "it was compiled"
                                                               : "Python started");
    else
        sp_fail(&note, "source files that have changed since the start have no text");
    sp_rank_add_note(rank, note.text);
}

/* Returns the frames at one place, or NULL for lack of memory. */
static const struct sp_span *frames_at(struct naming *naming, struct sp_rank *rank,
                                       const struct sp_stack_frame *frame)
{
    int32_t code = number_code(naming, frame->code);
    uint64_t key[] = {(uint64_t)code, frame->place};
    uint32_t known = naming->places.count;
    int32_t place = code < 0 ? -1 : sp_intern_add(&naming->places, key, sizeof key);
    if (place < 0)
        return NULL;
    const struct module *module = (const struct module *)naming->modules.data + code;
    if (!frame->code->is_python && !module->symbols && *frame->code->file == '/')
        note_lost_symbols(naming, rank, frame->code->file);
    if (place == (int32_t)known) {
        struct sp_span span = {(int64_t)(naming->frames.size / sizeof(struct claimed_frame)), 0};
        resolve(naming, frame, module);
        span.count = (int64_t)(naming->frames.size / sizeof(struct claimed_frame)) - span.first;
        sp_buffer_put(&naming->spans, &span, sizeof span);
    }
    return naming->spans.failed || naming->frames.failed
               ? NULL
               : (const struct sp_span *)naming->spans.data + place;
}

static void extend(struct naming *naming, struct named_stack *named, struct claimed_frame next)
{
    struct sp_stack_row key = {named->whole.stack, next.frame};
    named->whole.stack = sp_catalog_add(naming->catalog, SP_NAME_STACK, &key, sizeof key);
    named->is_in_allocator |= next.allocator_part == SP_ALLOCATOR_ENTRY;
    if (named->is_in_allocator)
        next.allocator_part = SP_ALLOCATOR_HELPER;
    if (next.claim >= named->whole.charged.claim)
        named->whole.charged = next;
    if (!next.allocator_part)
        named->caller = named->whole;
}

static int name_frames(struct naming *naming, struct sp_numbered_rank *numbered,
                       struct named_stack *stacks)
{
    static const struct named_stack empty = {.whole = {-1, {.frame = -1}},
                                             .caller = {-1, {.frame = -1}}};
    struct sp_rank *rank = numbered->rank;
    naming->last_note = rank->note_count + MOST_NOTED_FILES - 1;
    for (size_t i = 0; i < rank->stack_frame_count; i++) {
        const struct sp_stack_frame *frame = &rank->stack_frames[i];
        const struct sp_span *span = frames_at(naming, rank, frame);
        if (!span)
            return -1;
        stacks[i] = frame->parent < 0 ? empty : stacks[frame->parent];
        struct claimed_frame own = {.frame = -1};
        for (int64_t at = span->first; at < span->first + span->count; at++) {
            struct claimed_frame next = ((const struct claimed_frame *)naming->frames.data)[at];
            extend(naming, &stacks[i], next);
            if (next.needs_note)
                note_lost_text(naming, rank, next.frame);
            if (own.frame < 0 || (next.claim >= own.claim && !next.allocator_part))
                own = next;
        }
        numbered->claiming_frames[i] = own.frame;
    }
    return 0;
}

/* A site without samples of time is an allocation. Where the allocator would get the blame for it,
 * its stack ends at the caller. */
static struct charged_stack stack_of_site(const struct sp_site *site,
                                          const struct named_stack *stacks)
{
    if (site->stack < 0)
        return (struct charged_stack){-1, {.frame = -1}};
    const struct named_stack *named = &stacks[site->stack];
    bool blames_allocator = site->samples == 0 && named->whole.charged.allocator_part;
    return blames_allocator && named->caller.stack >= 0 ? named->caller : named->whole;
}

static int name_rank(struct naming *naming, struct sp_numbered_rank *numbered)
{
    struct sp_rank *rank = numbered->rank;
    struct named_stack *stacks = calloc(rank->stack_frame_count + 1, sizeof *stacks);
    numbered->sites = calloc(rank->site_count + 1, sizeof *numbered->sites);
    numbered->samples = calloc(rank->site_count + 1, sizeof *numbered->samples);
    numbered->claiming_frames =
        calloc(rank->stack_frame_count + 1, sizeof *numbered->claiming_frames);
    int result = stacks && numbered->sites && numbered->samples && numbered->claiming_frames
                     ? name_frames(naming, numbered, stacks)
                     : -1;
    for (size_t i = 0; result == 0 && i < rank->site_count; i++) {
        struct charged_stack named = stack_of_site(&rank->sites[i], stacks);
        numbered->sites[i].stack = named.stack;
        numbered->sites[i].charged_frame = named.charged.frame;
    }
    free(stacks);
    return result;
}

int sp_name_stacks(struct sp_catalog *catalog, struct sp_numbered_rank *ranks, size_t count)
{
    struct naming naming = {.catalog = catalog};
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        if (!naming.plugin && ranks[i].rank->stack_frame_count > 0)
            naming.plugin = sp_plugin_load("symbols", &naming.absence);
        result = name_rank(&naming, &ranks[i]);
    }
    const struct module *modules = (const struct module *)naming.modules.data;
    for (size_t i = 0; naming.plugin && i < naming.modules.size / sizeof *modules; i++)
        naming.plugin->close(modules[i].symbols);
    sp_file_ages_clear(&naming.ages);
    sp_intern_clear(&naming.module_keys);
    sp_intern_clear(&naming.places);
    sp_buffer_clear(&naming.modules);
    sp_buffer_clear(&naming.spans);
    sp_buffer_clear(&naming.frames);
    return result;
}

void sp_renumber_sites(struct sp_numbered_rank *numbered, const struct sp_renumbering *to_team)
{
    for (size_t i = 0; i < numbered->rank->stack_frame_count; i++)
        numbered->claiming_frames[i] =
            sp_renumber(to_team, SP_NAME_FRAME, numbered->claiming_frames[i]);
    for (size_t i = 0; i < numbered->rank->site_count; i++) {
        const struct sp_site *source = &numbered->rank->sites[i];
        struct sp_numbered_site *site = &numbered->sites[i];
        site->path = source->path < 0 ? -1 : numbered->lanes[source->path_lane].paths[source->path];
        site->stack = sp_renumber(to_team, SP_NAME_STACK, site->stack);
        site->charged_frame = sp_renumber(to_team, SP_NAME_FRAME, site->charged_frame);
    }
}

void sp_place_sites(struct sp_numbered_rank *numbered)
{
    for (size_t i = 0; i < numbered->rank->site_count; i++)
        numbered->sites[i].lane = numbered->lanes[numbered->rank->sites[i].lane].number;
}
