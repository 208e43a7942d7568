#include "runtime/record/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/switch.h"
#include "runtime/record/clock.h"
#include "runtime/record/regions.h"

enum { MAX_TEXT = 16384, MAX_COMMUNICATORS = 65536 };

struct sp_spare_window {
    struct sp_window window;
    struct sp_spare_window *next;
};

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
    if (sp_store_open(&recording->store, path) < 0) {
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
    if (recording->gpu_log)
        recording->destroy_gpu_log(recording->gpu_log);
    sp_intern_clear(&recording->known_lines);
    free((void *)recording->lines);
    sp_intern_clear(&recording->known_regions);
    sp_intern_clear(&recording->annotation_texts);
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
    header->position.off_ns = 0;
    int64_t since_ns = header->position.off_since_ns;
    if (since_ns)
        atomic_compare_exchange_strong(&header->position.off_since_ns, &since_ns,
                                       header->started_up_ns);
}

void sp_recording_note(struct sp_recording *recording, const char *text)
{
    pthread_mutex_lock(&recording->lock);
    add_text_block(recording, SP_BLOCK_NOTE, 0, 0, TEXTS(text));
    pthread_mutex_unlock(&recording->lock);
}

/* Thousands of ranks would say the same. With node-local journals, one for each node does. */
static bool is_first_rank_with(const struct sp_recording *recording, enum sp_trouble trouble)
{
    const char *journal = recording->store.path;
    char mark[PATH_MAX];
    sp_path(mark, "%.*s../warned-%d", (int)(basename(journal) - journal), journal, trouble);
    return sp_create_marker(mark) == 0 || errno != EEXIST;
}

void sp_recording_report(struct sp_recording *recording, enum sp_trouble trouble,
                         const char *format, ...)
{
    unsigned bit = 1U << trouble;
    if ((recording->troubles & bit) || (atomic_fetch_or(&recording->troubles, bit) & bit))
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* Runs that record side by side have the same troubles. */
    static atomic_uint warned;
    if (!(atomic_fetch_or(&warned, bit) & bit) && is_first_rank_with(recording, trouble))
        sp_warn("%s", text);
    sp_recording_note(recording, text);
}

void *sp_recording_allocate(struct sp_recording *recording, size_t size)
{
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
    int result = 0;
    pthread_mutex_lock(&recording->lock);
    if (sp_intern_find(&recording->known_regions, &id, sizeof id) < 0) {
        result = add_text_block(recording, SP_BLOCK_REGION, id, file ? region->line : -1,
                                TEXTS(region->name, tags ? tags : "", file ? file : ""));
        if (result == 0)
            sp_intern_add(&recording->known_regions, &id, sizeof id);
    }
    pthread_mutex_unlock(&recording->lock);
    if (region->name_was_cut)
        sp_recording_report(recording, SP_TROUBLE_LONG_NAME,
                            "region names longer than %d bytes were cut short", SP_MAX_NAME);
    return result;
}

int sp_recording_add_annotation_text(struct sp_recording *recording, const char *text)
{
    size_t length = strlen(text);
    struct sp_intern *known = &recording->annotation_texts;
    pthread_mutex_lock(&recording->lock);
    int number = sp_intern_find(known, text, length);
    if (number < 0 && (number = sp_intern_add(known, text, length)) >= 0) {
        add_text_block(recording, SP_BLOCK_ANNOTATION_TEXT, number, 0, TEXTS(text));
        recording->annotation_bytes += length + SP_BLOCK_ALIGNMENT;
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
    sp_switch_set(&header->position, is_off_by_default, header->first.monotonic_ns);
    if (sp_switch_was_set(recording->store.path, !is_off_by_default))
        sp_switch_set(&header->position, !is_off_by_default, header->first.monotonic_ns);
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

struct sp_window sp_recording_take_window(struct sp_recording *recording, size_t size)
{
    size_t room = (size - offsetof(struct sp_window_block, words)) / sizeof(uint64_t);
    struct sp_window window = {.words = room < SP_SPOOL_WORDS ? (uint32_t)room : SP_SPOOL_WORDS};
    if (!recording->keeps_timeline)
        return window;
    pthread_mutex_lock(&recording->lock);
    struct sp_spare_window *spare = size == SP_MAX_BLOCK_SIZE ? recording->spare_windows : NULL;
    if (spare) {
        window = spare->window;
        recording->spare_windows = spare->next;
    } else {
        window.block = sp_store_allocate(&recording->store, size, &window.offset);
    }
    pthread_mutex_unlock(&recording->lock);
    free(spare);
    if (window.block)
        sp_block_publish(&window.block->block, SP_BLOCK_WINDOW);
    return window;
}

void sp_recording_return_window(struct sp_recording *recording, struct sp_window window)
{
    struct sp_spare_window *spare = window.words == SP_SPOOL_WORDS ? malloc(sizeof *spare) : NULL;
    if (!spare)
        return;
    pthread_mutex_lock(&recording->lock);
    *spare = (struct sp_spare_window){window, recording->spare_windows};
    recording->spare_windows = spare;
    pthread_mutex_unlock(&recording->lock);
}

/* Someone may have removed the folder while the job runs. */
static int append(struct sp_recording *recording, struct sp_window_block *window)
{
    char folder[PATH_MAX];
    if (sp_spool_append(&recording->spool, window) == 0)
        return 0;
    if (errno != ENOENT || recording->spool.size > 0)
        return -1;
    sp_path_parent(folder, recording->spool.path);
    return sp_make_folders(folder) < 0 ? -1 : sp_spool_append(&recording->spool, window);
}

static int append_uncounted(struct sp_recording *recording, struct sp_window_block *window)
{
    const struct sp_counter_plugin *counters = recording->counter_plugin;
    uint64_t before = recording->spool.size;
    if (counters)
        counters->begin_own_write();
    int result = append(recording, window);
    if (counters)
        counters->end_own_write(recording->spool.size - before);
    return result;
}

int sp_recording_spool(struct sp_recording *recording, struct sp_window_block *window,
                       uint64_t events)
{
    pthread_mutex_lock(&recording->spool_lock);
    int result = -1;
    if (recording->sealed || !recording->keeps_timeline) {
        recording->keeps_timeline = false;
    } else if ((result = append_uncounted(recording, window)) < 0) {
        recording->keeps_timeline = false;
        recording->disk_was_full = errno == ENOSPC || errno == EDQUOT;
        sp_recording_report(recording, SP_TROUBLE_TIMELINE,
                            "the timeline stopped because its journal cannot be written (%m); "
                            "statistics stay exact");
    } else if ((recording->spooled_events += events) >= recording->max_events) {
        recording->keeps_timeline = false;
        sp_recording_report(recording, SP_TROUBLE_TIMELINE,
                            "the timeline stopped at --max-size; statistics stay exact");
    }
    pthread_mutex_unlock(&recording->spool_lock);
    return result;
}

void sp_recording_tend(struct sp_recording *recording)
{
    enum { SAVE_INTERVAL_NS = 1000000000 };
    if (!recording->store.detour || pthread_mutex_trylock(&recording->spool_lock) != 0)
        return;
    errno = recording->store.detour;
    sp_recording_report(recording, SP_TROUBLE_STORE,
                        "the journal cannot be mapped (%m), so it is kept in memory; a kill "
                        "loses what was not saved");
    /* A file that is mapped in part stays more current than a copy of it would. */
    int64_t now = sp_clock_ns(CLOCK_MONOTONIC);
    if (!recording->store.is_mapped && !recording->sealed && now >= recording->next_save_ns) {
        recording->next_save_ns = now + SAVE_INTERVAL_NS;
        sp_store_save(&recording->store, recording->store.path);
    }
    pthread_mutex_unlock(&recording->spool_lock);
}

int sp_recording_flush(struct sp_recording *recording)
{
    const struct sp_store *store = &recording->store;
    int result = 0;
    pthread_mutex_lock(&recording->spool_lock);
    if (!recording->sealed) {
        sp_spool_restore(&recording->spool);
        sp_spool_sync(&recording->spool);
        sp_store_sync(store);
        result = sp_store_is_on_disk(store) ? 0 : sp_store_save(store, store->path);
    }
    pthread_mutex_unlock(&recording->spool_lock);
    return result;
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

/* The holder may be this thread, interrupted by a signal handler that calls _exit(). */
static bool lock_spool_briefly(struct sp_recording *recording)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_mutex_timedlock(&recording->spool_lock, &deadline) == 0;
}

/* If our own timeline filled the disk, its end is worth less than a profile of the statistics. */
static void make_room(struct sp_recording *recording, const char *folder)
{
    const struct sp_slab *last = &recording->store.slabs[recording->store.slab_count - 1];
    uint64_t wanted = (1 << 20) + 2 * (last->offset + last->size);
    struct statvfs disk;
    if (!recording->disk_was_full || statvfs(folder, &disk) < 0 ||
        (uint64_t)disk.f_bavail * disk.f_frsize >= wanted)
        return;
    recording->disk_was_full = false;
    recording->store.header->flags |= SP_JOURNAL_EVENTS_CUT;
    sp_spool_cut(&recording->spool, wanted);
}

static int save_store(const struct sp_store *store, const char *other_folder)
{
    char path[PATH_MAX];
    if (sp_store_is_on_disk(store) || sp_store_save(store, store->path) == 0)
        return 0;
    sp_path(path, "%s/%s", other_folder, basename(store->path));
    if (strcmp(path, store->path) == 0 || sp_store_save(store, path) < 0)
        return -1;
    unlink(store->path);
    return 0;
}

int sp_recording_save(struct sp_recording *recording, const char *other_folder,
                      bool for_other_nodes)
{
    bool locked = lock_spool_briefly(recording);
    if (locked) {
        make_room(recording, other_folder);
        sp_spool_restore(&recording->spool);
    }
    int result = save_store(&recording->store, other_folder);
    if (result == 0 && (for_other_nodes || !sp_store_is_coherent(&recording->store)))
        sp_store_sync(&recording->store);
    if (result == 0 && for_other_nodes)
        sp_spool_sync(&recording->spool);
    if (locked)
        pthread_mutex_unlock(&recording->spool_lock);
    return result;
}

void sp_recording_seal(struct sp_recording *recording)
{
    recording->sealed = true;
    /* An idle thread may hold the recording for long; the removed file should not take up space. */
    if (lock_spool_briefly(recording)) {
        sp_descriptor_close(&recording->spool.file);
        pthread_mutex_unlock(&recording->spool_lock);
    }
}
