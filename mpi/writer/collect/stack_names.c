#include "mpi/writer/collect/stack_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/frames.h"
#include "mpi/writer/collect/memory_rows.h"
#include "runtime/base/install.h"
#include "runtime/plugins/symbols.h"

struct module {
    struct sp_symbol_file *symbols; /* or NULL */
};

struct claimed_frame {
    int32_t frame, claim;
};

/* Ranks run the same code, so each place is resolved once. */
struct naming {
    struct sp_catalog *catalog;
    const struct sp_symbols_plugin *plugin; /* or NULL */
    struct sp_error absence;                /* of the plugin */
    struct sp_intern module_keys, places;
    struct sp_buffer modules; /* by number in module_keys */
    struct sp_buffer spans;   /* by number in `places`: its part of `frames` */
    struct sp_buffer frames;  /* struct claimed_frame, outermost first */
    const char *module_path;  /* of the place that is being resolved */
};

struct named_stack {
    int32_t stack;
    struct claimed_frame charged;
};

static void add_frame(struct naming *naming, const struct sp_frame_row *row)
{
    struct claimed_frame frame = {sp_frame_add(naming->catalog, row), 0};
    if (naming->catalog->failed)
        return;
    struct sp_frame_row named = sp_frame_named(naming->catalog, frame.frame);
    frame.claim = sp_frame_claim(&named);
    sp_buffer_put(&naming->frames, &frame, sizeof frame);
}

static void add_native_frame(const char *function, const char *file, int line, void *context)
{
    struct naming *naming = context;
    add_frame(naming,
              &(struct sp_frame_row){function, file, naming->module_path, "native", "", line, 0});
}

static int32_t number_code(struct naming *naming, const struct sp_code *code)
{
    struct sp_buffer key = {0};
    sp_buffer_put_text(&key, code->file);
    sp_buffer_put_text(&key, code->name);
    uint32_t known = naming->module_keys.count;
    int32_t number = key.failed ? -1 : sp_intern_add(&naming->module_keys, key.data, key.size);
    sp_buffer_clear(&key);
    if (number == (int32_t)known) {
        bool has_symbols = !code->is_python && naming->plugin;
        struct module module = {has_symbols ? naming->plugin->open(code->file, code->name) : NULL};
        sp_buffer_put(&naming->modules, &module, sizeof module);
    }
    return naming->modules.failed ? -1 : number;
}

static void resolve(struct naming *naming, const struct sp_stack_frame *frame,
                    const struct module *module)
{
    const struct sp_code *code = frame->code;
    naming->module_path = code->file;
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

static int name_frames(struct naming *naming, struct sp_part *part, struct named_stack *stacks)
{
    struct sp_rank *rank = part->rank;
    for (size_t i = 0; i < rank->stack_frame_count; i++) {
        const struct sp_stack_frame *frame = &rank->stack_frames[i];
        const struct sp_span *span = frames_at(naming, rank, frame);
        if (!span)
            return -1;
        struct named_stack named =
            frame->parent < 0 ? (struct named_stack){-1, {-1, 0}} : stacks[frame->parent];
        struct claimed_frame own = {-1, 0};
        for (int64_t at = span->first; at < span->first + span->count; at++) {
            struct claimed_frame next = ((const struct claimed_frame *)naming->frames.data)[at];
            struct sp_stack_row key = {named.stack, next.frame};
            named.stack = sp_catalog_add(naming->catalog, SP_NAME_STACK, &key, sizeof key);
            if (next.claim >= named.charged.claim)
                named.charged = next;
            if (next.claim >= own.claim)
                own = next;
        }
        part->claiming_frames[i] = own.frame;
        stacks[i] = named;
    }
    return 0;
}

static int name_part(struct naming *naming, struct sp_part *part)
{
    struct sp_rank *rank = part->rank;
    struct named_stack *stacks = calloc(rank->stack_frame_count + 1, sizeof *stacks);
    part->sites = calloc(rank->site_count + 1, sizeof *part->sites);
    part->samples = calloc(rank->site_count + 1, sizeof *part->samples);
    part->claiming_frames = calloc(rank->stack_frame_count + 1, sizeof *part->claiming_frames);
    int result = stacks && part->sites && part->samples && part->claiming_frames
                     ? name_frames(naming, part, stacks)
                     : -1;
    for (size_t i = 0; result == 0 && i < rank->site_count; i++) {
        int32_t stack = rank->sites[i].stack;
        part->sites[i].stack = stack < 0 ? -1 : stacks[stack].stack;
        part->sites[i].charged_frame = stack < 0 ? -1 : stacks[stack].charged.frame;
    }
    free(stacks);
    return result < 0 ? -1 : sp_name_memory_peaks(part, naming->catalog);
}

int sp_name_stacks(struct sp_catalog *catalog, struct sp_part *parts, size_t count)
{
    struct naming naming = {.catalog = catalog};
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        if (!naming.plugin && parts[i].rank->stack_frame_count > 0)
            naming.plugin = sp_plugin_load("symbols", &naming.absence);
        result = name_part(&naming, &parts[i]);
    }
    const struct module *modules = (const struct module *)naming.modules.data;
    for (size_t i = 0; naming.plugin && i < naming.modules.size / sizeof *modules; i++)
        naming.plugin->close(modules[i].symbols);
    sp_intern_clear(&naming.module_keys);
    sp_intern_clear(&naming.places);
    sp_buffer_clear(&naming.modules);
    sp_buffer_clear(&naming.spans);
    sp_buffer_clear(&naming.frames);
    return result;
}

void sp_renumber_sites(struct sp_part *part, const struct sp_renumbering *to_team)
{
    for (size_t i = 0; i < part->rank->site_count; i++) {
        const struct sp_site *source = &part->rank->sites[i];
        struct sp_part_site *site = &part->sites[i];
        site->path = source->path < 0 ? -1 : part->lanes[source->path_lane].paths[source->path];
        site->stack = sp_renumber(to_team, SP_NAME_STACK, site->stack);
        site->charged_frame = sp_renumber(to_team, SP_NAME_FRAME, site->charged_frame);
    }
}

void sp_place_sites(struct sp_part *part)
{
    for (size_t i = 0; i < part->rank->site_count; i++)
        part->sites[i].lane = part->lanes[part->rank->sites[i].lane].number;
}
