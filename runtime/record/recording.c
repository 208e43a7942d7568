#include "runtime/record/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/stack.h"
#include "runtime/journal/switch.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/regions.h"
#include "runtime/run/marks.h"

enum { MAX_TEXT = 16384, MAX_COMMUNICATORS = 65536 };

struct sp_origin sp_origin_now(void)
{
    struct sp_origin origin = {.cpu_ns = sp_process_cpu_ns()};
    sp_clock_mark(&origin.clock);
    return origin;
}

/* The caller holds the lock. `texts` ends with NULL. */
static int add_text_block(struct sp_recording *recording, enum sp_block_type type, int64_t number,
                          double value, const char *const *texts)
{
    size_t size = sizeof(struct sp_text_block);
    for (const char *const *text = texts; *text; text++)
        size += strnlen(*text, MAX_TEXT) + 1;
    struct sp_text_block *block = sp_store_allocate(&recording->store, size, NULL);
    if (!block)
        return -1;
    block->number = number;
    block->value = value;
    for (char *next = block->text; *texts; texts++)
        next = (char *)mempcpy(next, *texts, strnlen(*texts, MAX_TEXT)) + 1;
    sp_block_publish(&block->block, type);
    return 0;
}

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void describe_counters(struct sp_recording *recording, const struct sp_counter_set *set)
{
    sp_recording_set_property(recording, "counter_group", set->group);
    sp_recording_set_property(recording, "counter_backend", set->backend);
    for (const struct sp_counter *c = set->counters; c < set->counters + set->counter_count; c++)
        add_text_block(recording, SP_BLOCK_COUNTER, c->per_socket, 0, TEXTS(c->name, c->symbol));
    for (size_t i = 0; i < set->metric_count; i++)
        add_text_block(recording, SP_BLOCK_METRIC, set->metrics[i].is_main, 0,
                       TEXTS(set->metrics[i].name, set->metrics[i].formula));
    for (size_t i = 0; i < set->constant_count; i++)
        add_text_block(recording, SP_BLOCK_CONSTANT, 0, set->constants[i].value,
                       TEXTS(set->constants[i].symbol));
}

static void fill_header(struct sp_recording *recording, const struct sp_recording_setup *setup)
{
    struct sp_journal_header *header = recording->store.header;
    header->version = SP_JOURNAL_VERSION;
    header->flags |= setup->flags;
    header->exit_status = -1;
    header->process = sp_process_self();
    header->node_size = (uint32_t)recording->node_size;
    header->counter_count = (uint32_t)recording->counter_count;
    header->first = setup->origin.clock;
    header->cpu_start_ns = setup->origin.cpu_ns;
    recording->schedule_at_start = sp_process_schedule();
    header->wall_offset_ns = sp_clock_wall_offset();
    sp_clock_mark(&header->ready);
    atomic_thread_fence(memory_order_release);
    memcpy(header->magic, SP_JOURNAL_MAGIC, sizeof header->magic);
}

struct sp_recording *sp_recording_create(const struct sp_recording_setup *setup)
{
    struct sp_recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return NULL;
    if (setup->counters && setup->counters->counter_count > 0) {
        recording->counter_plugin = setup->counter_plugin;
        recording->counter_count = setup->counters->counter_count;
    }
    recording->node_size = sp_node_size(recording->counter_count);
    recording->counts_mpi_calls = setup->options->mpi_counters;
    memcpy(recording->tags, setup->options->tag, sizeof recording->tags);
    memcpy(recording->enabled_tags, setup->options->enable_tags, sizeof recording->enabled_tags);
    recording->enables_all_tags =
        sp_region_has_tag(&(struct sp_region){.tags = "*"}, recording->enabled_tags);
    recording->max_events = setup->options->max_size / SP_FILE_EVENT_SIZE;
    recording->shares_max_events = setup->shares_max_size;
    recording->starts_small = !(setup->flags & SP_JOURNAL_OPENER);
    sp_path(recording->mirror, "%s", setup->mirror ? setup->mirror : "");
    recording->start_ticks = setup->origin.clock.ticks;
    recording->references = 1;
    recording->keeps_timeline = !setup->options->aggregation_mode;
    pthread_mutex_init(&recording->lock, NULL);
    pthread_mutex_init(&recording->spool_lock, NULL);

    /* The time tells apart the programs that one process runs. */
    char name[64];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "%d-%" PRId64, (int)getpid(), sp_clock_ns(CLOCK_MONOTONIC));
    sp_path(recording->spool.path, "%s/%s" SP_EVENTS_SUFFIX, setup->folder, name);
    sp_path(path, "%s/%s" SP_JOURNAL_SUFFIX, setup->folder, name);
    size_t first_size = recording->starts_small ? SP_MAX_BLOCK_SIZE / 4 : 2 * SP_MAX_BLOCK_SIZE;
    if (sp_store_open(&recording->store, path, first_size) < 0) {
        free(recording);
        return NULL;
    }
    if (setup->counters && recording->counter_plugin)
        describe_counters(recording, setup->counters);
    fill_header(recording, setup);
    return recording;
}

void sp_recording_retain(struct sp_recording *recording)
{
    recording->references++;
}

void sp_recording_release(struct sp_recording *recording)
{
    if (!recording || --recording->references > 0)
        return;
    sp_recording_disown(recording);
    if (recording->tables)
        recording->destroy_tables(recording->tables);
    sp_intern_clear(&recording->known_lines);
    free((void *)recording->lines);
    sp_intern_clear(&recording->known_regions);
    sp_intern_clear(&recording->texts);
    sp_intern_clear(&recording->known_communicators);
    for (struct sp_spare_window *spare = recording->spare_windows, *next; spare; spare = next) {
        next = spare->next;
        free(spare);
    }
    for (struct sp_live_thread *thread = recording->live_threads, *next; thread; thread = next) {
        next = thread->next;
        free(thread);
    }
    free(recording);
}

void sp_recording_disown(struct sp_recording *recording)
{
    recording->sealed = true;
    void (*detach_stacks)(struct sp_recording *) = recording->detach_stacks;
    if (detach_stacks)
        detach_stacks(recording);
    sp_store_close(&recording->store);
    sp_descriptor_close(&recording->spool.file);
}

void sp_recording_set_property(struct sp_recording *recording, const char *key, const char *value)
{
    pthread_mutex_lock(&recording->lock);
    add_text_block(recording, SP_BLOCK_PROPERTY, 0, 0, TEXTS(key, value));
    pthread_mutex_unlock(&recording->lock);
}

void sp_recording_mark_started_up(struct sp_recording *recording)
{
    struct sp_journal_header *header = recording->store.header;
    recording->schedule_at_start = sp_process_schedule();
    header->started_up_ns = sp_clock_ns(CLOCK_MONOTONIC);
    header->on_off.off_ns = 0;
    int64_t since_ns = header->on_off.off_since_ns;
    if (since_ns)
        atomic_compare_exchange_strong(&header->on_off.off_since_ns, &since_ns,
                                       header->started_up_ns);
}

void sp_recording_set_state(struct sp_recording *recording, enum sp_journal_state state,
                            int exit_status)
{
    struct sp_journal_header *header = recording->store.header;
    sp_clock_mark(&header->end);
    header->cpu_end_ns = sp_process_cpu_ns();
    header->schedule = sp_process_schedule();
    header->schedule.cpu_ns -= recording->schedule_at_start.cpu_ns;
    header->schedule.wait_ns -= recording->schedule_at_start.wait_ns;
    header->peak_rss_bytes = sp_process_peak_rss_bytes();
    header->exit_status = exit_status;
    atomic_thread_fence(memory_order_release);
    header->state = state;
}

void sp_recording_note(struct sp_recording *recording, const char *text)
{
    SP_OWN_WORK_SCOPE;
    pthread_mutex_lock(&recording->lock);
    add_text_block(recording, SP_BLOCK_NOTE, 0, 0, TEXTS(text));
    pthread_mutex_unlock(&recording->lock);
}

/* Thousands of ranks would say the same. With node-local journals, one for each node does.
 * A worker has nothing to say of a run that is over. */
static bool is_first_rank_with(const struct sp_recording *recording, enum sp_trouble trouble)
{
    const char *journal = recording->store.path;
    char mark[PATH_MAX];
    sp_path(mark, "%.*s../" SP_MARK_CLAIM "trouble-%d", (int)(basename(journal) - journal), journal,
            trouble);
    return sp_create_marker(mark) == 0 ||
           (errno != EEXIST && !(errno == ENOENT && recording->may_outlive_run));
}

struct report {
    struct sp_recording *recording;
    enum sp_trouble trouble;
    const char *format;
    va_list arguments;
};

static void warn_and_note(void *context)
{
    struct report *report = context;
    unsigned bit = 1U << report->trouble;
    char text[1024];
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the caller has started it
    vsnprintf(text, sizeof text, report->format, report->arguments);
    /* Runs that record side by side have the same troubles. */
    static atomic_uint warned;
    if (!(atomic_fetch_or(&warned, bit) & bit) &&
        is_first_rank_with(report->recording, report->trouble))
        sp_warn("%s", text);
    sp_recording_note(report->recording, text);
}

void sp_recording_report(struct sp_recording *recording, enum sp_trouble trouble,
                         const char *format, ...)
{
    unsigned bit = 1U << trouble;
    if ((recording->troubles & bit) || (atomic_fetch_or(&recording->troubles, bit) & bit))
        return;
    SP_OWN_WORK_SCOPE;
    struct report report = {.recording = recording, .trouble = trouble, .format = format};
    va_start(report.arguments, format);
    sp_stack_call(SP_STACK_SMALL, warn_and_note, &report);
    va_end(report.arguments);
}

void *sp_recording_allocate(struct sp_recording *recording, size_t size)
{
    SP_OWN_WORK_SCOPE;
    pthread_mutex_lock(&recording->lock);
    void *block = sp_store_allocate(&recording->store, size, NULL);
    pthread_mutex_unlock(&recording->lock);
    return block;
}

void *sp_recording_try_allocate(struct sp_recording *recording, size_t size)
{
    if (pthread_mutex_trylock(&recording->lock) != 0)
        return NULL;
    void *block = sp_store_allocate(&recording->store, size, NULL);
    pthread_mutex_unlock(&recording->lock);
    return block;
}

struct sp_lane_block *sp_recording_add_lane(struct sp_recording *recording)
{
    size_t size = sizeof(struct sp_lane_block) + recording->counter_count * sizeof(double);
    pthread_mutex_lock(&recording->lock);
    struct sp_lane_block *lane = sp_store_allocate(&recording->store, size, NULL);
    if (lane)
        lane->id = recording->lane_count++;
    if (!recording->first_lane_block)
        recording->first_lane_block = lane;
    pthread_mutex_unlock(&recording->lock);
    return lane;
}

int sp_recording_add_region(struct sp_recording *recording, int id)
{
    const struct sp_region *region = sp_regions_get(id);
    const char *tags = region->tags;
    const char *file = region->file;
    const char *category = region->category;
    int result = 0;
    pthread_mutex_lock(&recording->lock);
    if (sp_intern_find(&recording->known_regions, &id, sizeof id) < 0) {
        result = add_text_block(
            recording, SP_BLOCK_REGION, id, file ? region->line : -1,
            TEXTS(region->name, tags ? tags : "", file ? file : "", category ? category : ""));
        if (result == 0)
            sp_intern_add(&recording->known_regions, &id, sizeof id);
    }
    pthread_mutex_unlock(&recording->lock);
    if (region->name_was_cut)
        sp_recording_report(recording, SP_TROUBLE_LONG_NAME,
                            "region names longer than %d bytes were cut short", SP_MAX_NAME);
    return result;
}

int sp_recording_add_text(struct sp_recording *recording, const char *text, atomic_size_t *spent)
{
    size_t length = strlen(text);
    struct sp_intern *known = &recording->texts;
    pthread_mutex_lock(&recording->lock);
    int number = sp_intern_find(known, text, length);
    if (number < 0 && (number = sp_intern_add(known, text, length)) >= 0) {
        add_text_block(recording, SP_BLOCK_TEXT, number, 0, TEXTS(text));
        if (spent)
            *spent += length + SP_BLOCK_ALIGNMENT;
    }
    pthread_mutex_unlock(&recording->lock);
    return number;
}

void sp_recording_add_source(struct sp_recording *recording, int region, const char *text)
{
    pthread_mutex_lock(&recording->lock);
    add_text_block(recording, SP_BLOCK_SOURCE, region, 0, TEXTS(text));
    pthread_mutex_unlock(&recording->lock);
}

void sp_recording_pause(struct sp_recording *recording, bool is_paused)
{
    recording->is_paused = is_paused;
    if (is_paused && !atomic_exchange(&recording->was_paused, true))
        sp_recording_note(recording, "the program paused recording, so calls are missing, and "
                                     "their time is in the regions around them");
}

void sp_recording_place_switch(struct sp_recording *recording, bool is_off_by_default)
{
    struct sp_journal_header *header = recording->store.header;
    /* In this order, a switch that comes meanwhile has the last word. */
    sp_switch_set(&header->on_off, is_off_by_default, header->first.monotonic_ns);
    if (sp_switch_was_set(recording->store.path, !is_off_by_default))
        sp_switch_set(&header->on_off, !is_off_by_default, header->first.monotonic_ns);
}

static int describe_communicator(struct sp_recording *recording,
                                 const struct sp_mpi_communicator *communicator)
{
    int result = -1;
    for (size_t at = 0, length = strlen(communicator->ranks); at <= length; at += MAX_TEXT) {
        if (add_text_block(recording, SP_BLOCK_COMMUNICATOR, (int64_t)communicator->id,
                           communicator->size,
                           TEXTS(communicator->name, communicator->ranks + at)) < 0)
            break;
        result = 0;
    }
    return result;
}

int sp_recording_add_communicator(struct sp_recording *recording,
                                  const struct sp_mpi_communicator *communicator)
{
    struct sp_intern *known = &recording->known_communicators;
    pthread_mutex_lock(&recording->lock);
    int number = sp_intern_find(known, &communicator->id, sizeof communicator->id);
    if (number < 0 && !recording->takes_no_communicators &&
        describe_communicator(recording, communicator) == 0)
        number = sp_intern_add(known, &communicator->id, sizeof communicator->id);
    recording->takes_no_communicators |= number < 0 || known->count == MAX_COMMUNICATORS;
    pthread_mutex_unlock(&recording->lock);
    if (number < 0)
        sp_recording_report(recording, SP_TROUBLE_COMMUNICATORS,
                            "there is no room for more communicators (at most %d), so later "
                            "messages lack theirs",
                            MAX_COMMUNICATORS);
    return number;
}
