#include "runtime/record/traffic.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/record/lane.h"
#include "runtime/record/shelter.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((noinline, cold))

enum { FIRST_TALLIES = 14, KNOWN_COMMUNICATORS = 64 };

struct sp_traffic {
    uint8_t *log;      /* the window's bytes, or NULL if no log is kept */
    uint64_t position; /* as in struct sp_lane_block */
    uint64_t previous_end;
    uint32_t messages; /* in the window */
    struct sp_window window;

    struct {
        struct sp_tally **by_number;
        size_t size;
    } tallies[SP_TALLY_KINDS];
    struct sp_tally *next_tally;
    size_t tally_count, spare_tallies;

    struct {
        uint64_t id;
        uint32_t number; /* as in the log */
    } known[KNOWN_COMMUNICATORS];
};

static void report_no_memory(struct sp_lane *lane)
{
    sp_recording_report(lane->recording, SP_TROUBLE_NO_MEMORY,
                        "memory ran out, so some messages were not counted");
}

static COLD struct sp_traffic *open_traffic(struct sp_lane *lane)
{
    struct sp_shelter shelter = sp_shelter_enter();
    struct sp_traffic *traffic = lane->traffic = calloc(1, sizeof *traffic);
    if (traffic)
        traffic->window = sp_recording_take_window(lane->recording);
    else
        report_no_memory(lane);
    if (traffic && traffic->window.block) {
        traffic->log = (uint8_t *)traffic->window.block->words;
        lane->block->message_window = traffic->window.offset;
    }
    sp_shelter_leave(shelter);
    return traffic;
}

static bool reserve_tally(struct sp_lane *lane)
{
    struct sp_traffic *traffic = lane->traffic;
    if (traffic->spare_tallies > 0)
        return true;
    size_t most = (SP_MAX_BLOCK_SIZE - sizeof(struct sp_tallies_block)) / sizeof(struct sp_tally);
    size_t wanted = traffic->tally_count + FIRST_TALLIES;
    size_t capacity = wanted < most ? wanted : most;
    struct sp_tallies_block *block =
        sp_recording_allocate(lane->recording, sizeof *block + capacity * sizeof *block->tallies);
    if (!block)
        return false;
    block->lane = lane->block->id;
    sp_block_publish(&block->block, SP_BLOCK_TALLIES);
    traffic->next_tally = block->tallies;
    traffic->spare_tallies = capacity;
    return true;
}

static bool reserve_number(struct sp_traffic *traffic, uint32_t kind, uint32_t number)
{
    size_t old_size = traffic->tallies[kind].size;
    size_t size = 2 * (size_t)number + 16;
    if (number < old_size)
        return true;
    struct sp_tally **grown = reallocarray(traffic->tallies[kind].by_number, size, sizeof *grown);
    if (!grown)
        return false;
    memset(grown + old_size, 0, (size - old_size) * sizeof *grown);
    traffic->tallies[kind].by_number = grown;
    traffic->tallies[kind].size = size;
    return true;
}

static COLD struct sp_tally *add_tally(struct sp_lane *lane, uint32_t kind, uint32_t number)
{
    struct sp_traffic *traffic = lane->traffic;
    struct sp_shelter shelter = sp_shelter_enter();
    struct sp_tally *tally = NULL;
    if (reserve_number(traffic, kind, number) && reserve_tally(lane)) {
        tally = traffic->tallies[kind].by_number[number] = traffic->next_tally++;
        traffic->spare_tallies--;
        traffic->tally_count++;
        tally->kind = kind;
        tally->number = number;
        atomic_thread_fence(memory_order_release);
    } else {
        report_no_memory(lane);
    }
    sp_shelter_leave(shelter);
    return tally;
}

static inline void count(struct sp_lane *lane, uint32_t kind, uint32_t number, uint64_t bytes)
{
    const struct sp_traffic *traffic = lane->traffic;
    struct sp_tally *tally =
        number < traffic->tallies[kind].size ? traffic->tallies[kind].by_number[number] : NULL;
    if (UNLIKELY(!tally) && !(tally = add_tally(lane, kind, number)))
        return;
    *(volatile sp_pair *)tally = *(sp_pair *)tally + (sp_pair){1, bytes};
}

/* A window that cannot be appended stays as it is, so a log has no holes, only an end. */
static COLD void flush(struct sp_lane *lane)
{
    struct sp_traffic *traffic = lane->traffic;
    struct sp_shelter shelter = sp_shelter_enter();
    uint32_t sequence = (uint32_t)(traffic->position >> 32);
    uint32_t used = (uint32_t)traffic->position;
    uint32_t words = (used + 7) / 8;
    memset(traffic->log + used, 0, 8 * words - used);
    traffic->window.block->chunk = (struct sp_chunk){
        .lane = lane->block->id | SP_MESSAGE_CHUNK, .sequence = sequence, .words = words};
    uint64_t as_events = (uint64_t)traffic->messages * SP_FILE_MESSAGE_SIZE / SP_FILE_EVENT_SIZE;
    if (sp_recording_spool(lane->recording, traffic->window.block, as_events) < 0) {
        traffic->log = NULL;
    } else {
        traffic->messages = 0;
        traffic->previous_end = 0;
        lane->block->message_position = traffic->position = (uint64_t)(sequence + 1) << 32;
        /* A reader must learn that the window starts over before it can see new bytes. */
        atomic_thread_fence(memory_order_release);
    }
    sp_shelter_leave(shelter);
}

static inline uint32_t number_of(struct sp_lane *lane, const struct sp_mpi_communicator *on)
{
    __typeof__(*lane->traffic->known) *known =
        &lane->traffic->known[on->id / 2 % KNOWN_COMMUNICATORS];
    if (UNLIKELY(known->id != on->id)) {
        struct sp_shelter shelter = sp_shelter_enter();
        known->id = on->id;
        known->number =
            on->id ? (uint32_t)(sp_recording_add_communicator(lane->recording, on) + 1) : 0;
        sp_shelter_leave(shelter);
    }
    return known->number;
}

static inline uint8_t *put(uint8_t *next, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *next++ = (uint8_t)(number | 0x80);
    *next++ = (uint8_t)number;
    return next;
}

static inline void log_message(struct sp_lane *lane, const struct sp_mpi_message *message,
                               const struct sp_message_place *place)
{
    struct sp_traffic *traffic = lane->traffic;
    uint32_t communicator = number_of(lane, message->communicator);
    bool was_posted = place->posted != place->start;
    uint8_t *first = traffic->log + (uint32_t)traffic->position;
    uint8_t *next = first;
    *next++ = (uint8_t)((message->kind + 1) | (was_posted ? SP_MESSAGE_WAS_POSTED : 0));
    next = put(next, place->end_node);
    next = put(next, (uint32_t)message->peer + 1);
    next = put(next, (uint32_t)message->tag + 1);
    next = put(next, communicator);
    next = put(next, message->bytes);
    next = put(next, place->end - traffic->previous_end);
    next = put(next, place->end - place->start);
    if (was_posted) {
        next = put(next, place->node);
        next = put(next, place->start - place->posted);
    }
    traffic->previous_end = place->end;
    traffic->messages++;
    traffic->position += (uint64_t)(next - first);
    atomic_store_explicit(&lane->block->message_position, traffic->position, memory_order_release);
}

void sp_traffic_add(struct sp_lane *lane, const struct sp_mpi_message *message,
                    const struct sp_message_place *place)
{
    struct sp_traffic *traffic = lane->traffic;
    if (UNLIKELY(!traffic) && !(traffic = open_traffic(lane)))
        return;
    count(lane, message->kind, place->node, message->bytes);
    if (message->kind == SP_MESSAGE_SEND) {
        count(lane, SP_TALLY_SIZE, sp_size_class(message->bytes), message->bytes);
        if (message->peer >= 0)
            count(lane, SP_TALLY_PEER, (uint32_t)message->peer, message->bytes);
    }
    if (!traffic->log)
        return;
    log_message(lane, message, place);
    if (UNLIKELY((uint32_t)traffic->position > 8 * SP_WINDOW_WORDS - SP_MAX_MESSAGE_SIZE))
        flush(lane);
}

void sp_traffic_close(struct sp_lane *lane)
{
    struct sp_traffic *traffic = lane->traffic;
    if (traffic && traffic->log && traffic->messages > 0)
        flush(lane);
    if (!traffic || !traffic->log)
        return;
    traffic->log = NULL;
    lane->block->message_window = 0;
    sp_recording_return_window(lane->recording, traffic->window);
}

void sp_traffic_destroy(struct sp_lane *lane)
{
    for (int kind = 0; lane->traffic && kind < SP_TALLY_KINDS; kind++)
        free(lane->traffic->tallies[kind].by_number);
    free(lane->traffic);
}
