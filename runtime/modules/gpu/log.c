#include "runtime/modules/gpu/log.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/record/clock.h"
#include "runtime/record/windows.h"

/* A sample covers at least this share of the time so far, so a day makes a few thousand. */
enum { SAMPLE_SHARE = 500 };

struct device {
    struct sp_gpu_device_block *block;
    struct sp_gpu_sample_block *sample;
    int64_t next_sample_ns;
};

struct sp_gpu_log {
    struct sp_gpu_state_block *state;
    int64_t opened_ns;
    pthread_mutex_t lock; /* for the rest */
    struct sp_intern places;
    struct sp_gpu_total_block **totals; /* by number in `places` */
    struct sp_window_block *window;
    uint32_t sequence, words;
    struct device devices[SP_MAX_GPUS];
};

static void destroy(struct sp_gpu_log *log)
{
    sp_intern_clear(&log->places);
    free((void *)log->totals);
    free(log);
}

int sp_gpu_log_open(struct sp_recording *recording)
{
    struct sp_gpu_log *log = calloc(1, sizeof *log);
    if (!log || !(log->state = sp_recording_allocate(recording, sizeof *log->state))) {
        free(log);
        return -1;
    }
    sp_block_publish(&log->state->block, SP_BLOCK_GPU_STATE);
    pthread_mutex_init(&log->lock, NULL);
    log->opened_ns = sp_clock_ns(CLOCK_MONOTONIC);
    recording->destroy_gpu_log = destroy;
    recording->gpu_log = log;
    return 0;
}

void sp_gpu_log_cause(struct sp_recording *recording, enum sp_gpu_cause cause)
{
    if (!recording->sealed)
        recording->gpu_log->state->causes |= 1U << cause;
}

void sp_gpu_log_in_flight(struct sp_recording *recording, int change)
{
    if (!recording->sealed)
        recording->gpu_log->state->in_flight += change;
}

static struct sp_gpu_total_block *total_of(struct sp_recording *recording,
                                           const struct sp_gpu_time *time)
{
    struct sp_gpu_log *log = recording->gpu_log;
    const uint32_t place[] = {time->lane, time->node, (uint32_t)time->device};
    size_t count = log->places.count;
    int32_t number = sp_intern_find(&log->places, place, sizeof place);
    if (number >= 0)
        return log->totals[number];
    if ((count & (count - 1)) == 0) {
        void *totals = reallocarray((void *)log->totals, 2 * count + 1, sizeof(void *));
        if (!totals)
            return NULL;
        log->totals = (struct sp_gpu_total_block **)totals;
    }
    struct sp_gpu_total_block *total = sp_recording_allocate(recording, sizeof *total);
    if (!total || sp_intern_add(&log->places, place, sizeof place) < 0)
        return NULL;
    total->lane = time->lane;
    total->node = time->node;
    total->device = time->device;
    total->min_ns = UINT64_MAX;
    sp_block_publish(&total->block, SP_BLOCK_GPU_TOTAL);
    return log->totals[count] = total;
}

static bool make_room(struct sp_recording *recording)
{
    struct sp_gpu_log *log = recording->gpu_log;
    if (!log->window && (log->window = sp_recording_allocate(recording, sizeof *log->window)))
        sp_block_publish(&log->window->block, SP_BLOCK_GPU_TIMES);
    if (!log->window || log->words + SP_GPU_TIME_WORDS <= SP_SPOOL_WORDS)
        return log->window != NULL;
    struct sp_chunk *chunk = &log->window->chunk;
    uint64_t bytes = (uint64_t)log->words / SP_GPU_TIME_WORDS * SP_FILE_GPU_TIME_SIZE;
    *chunk = (struct sp_chunk){SP_GPU_CHUNK, log->sequence, log->words, 0};
    if (sp_recording_spool(recording, log->window, bytes / SP_FILE_EVENT_SIZE) < 0)
        return false;
    chunk->words = log->words = 0;
    atomic_thread_fence(memory_order_release);
    chunk->sequence = ++log->sequence;
    return true;
}

void sp_gpu_log_time(struct sp_recording *recording, const struct sp_gpu_time *time)
{
    struct sp_gpu_log *log = recording->gpu_log;
    if (recording->sealed)
        return;
    pthread_mutex_lock(&log->lock);
    struct sp_gpu_total_block *total = total_of(recording, time);
    uint64_t ns = (uint64_t)time->gpu_ns;
    if (total) {
        total->min_ns = ns < total->min_ns ? ns : total->min_ns;
        total->max_ns = ns > total->max_ns ? ns : total->max_ns;
        atomic_signal_fence(memory_order_release);
        *(volatile sp_pair *)&total->calls = (sp_pair){total->calls + 1, total->total_ns + ns};
    } else {
        sp_gpu_log_cause(recording, SP_GPU_FAILED);
    }
    if (total && recording->keeps_timeline && make_room(recording)) {
        memcpy(log->window->words + log->words, time, sizeof *time);
        atomic_thread_fence(memory_order_release);
        log->window->chunk.words = log->words += SP_GPU_TIME_WORDS;
    }
    pthread_mutex_unlock(&log->lock);
}

static void add_reading(struct sp_gpu_usage *usage, const struct sp_gpu_reading *reading)
{
    if (reading->percent >= 0)
        *(volatile sp_pair *)usage = (sp_pair){(uint64_t)usage->readings + 1,
                                               (uint64_t)usage->percent_sum + reading->percent};
    if (reading->device_bytes > usage->device_bytes)
        usage->device_bytes = reading->device_bytes;
    if (reading->process_bytes > usage->process_bytes)
        usage->process_bytes = reading->process_bytes;
}

static const struct sp_gpu_usage no_usage = {.device_bytes = -1, .process_bytes = -1};

static void add_sample(struct sp_recording *recording, const struct sp_gpu_reading *reading)
{
    struct device *device = &recording->gpu_log->devices[reading->device];
    int64_t now = sp_clock_ns(CLOCK_MONOTONIC);
    if (now >= device->next_sample_ns &&
        (device->sample = sp_recording_allocate(recording, sizeof *device->sample))) {
        device->next_sample_ns = now + (now - recording->gpu_log->opened_ns) / SAMPLE_SHARE;
        device->sample->device = reading->device;
        device->sample->start = sp_clock_ticks();
        device->sample->usage = no_usage;
    }
    if (!device->sample)
        return;
    add_reading(&device->sample->usage, reading);
    sp_block_publish(&device->sample->block, SP_BLOCK_GPU_SAMPLE);
}

void sp_gpu_log_reading(struct sp_recording *recording, const struct sp_gpu_reading *reading)
{
    struct sp_gpu_log *log = recording->gpu_log;
    if (recording->sealed)
        return;
    pthread_mutex_lock(&log->lock);
    struct sp_gpu_device_block **block = &log->devices[reading->device].block;
    if (!*block && (*block = sp_recording_allocate(recording, sizeof **block))) {
        (*block)->device = reading->device;
        (*block)->usage = no_usage;
        memcpy((*block)->name, reading->name, sizeof reading->name);
        memcpy((*block)->uuid, reading->uuid, sizeof reading->uuid);
    }
    if (*block) {
        if ((*block)->total_bytes <= 0)
            (*block)->total_bytes = reading->total_bytes;
        add_reading(&(*block)->usage, reading);
        sp_block_publish(&(*block)->block, SP_BLOCK_GPU_DEVICE);
    }
    if (reading->percent < 0 && reading->device_bytes < 0)
        sp_gpu_log_cause(recording, SP_GPU_NO_NVML);
    else if (recording->keeps_timeline)
        add_sample(recording, reading);
    pthread_mutex_unlock(&log->lock);
}
