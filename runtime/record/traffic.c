#include "runtime/record/traffic.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/base/compiler.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/lane.h"
#include "runtime/record/windows.h"

enum { FIRST_TALLIES = 14, KNOWN_COMMUNICATORS = 64, TASK_WINDOW_SIZE = 1024 };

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

    struct known {
        uint64_t id;
        uint32_t number; /* as in the log */
    } known[KNOWN_COMMUNICATORS];
};

/* The call that began a message, and the one that completed it. Times are ticks. */
struct place {
    uint32_t node, end_node;
    uint64_t posted, start, end;
};

static void report_no_memory(struct sp_lane *lane)
{
    sp_recording_report(lane->recording, SP_TROUBLE_NO_MEMORY,
                        "memory ran out, so some messages were not counted");
}

static void destroy(struct sp_traffic *traffic)
{
    for (int kind = 0; kind < SP_TALLY_KINDS; kind++)
        free(traffic->tallies[kind].by_number);
    free(traffic);
}

static SP_COLD struct sp_traffic *open_traffic(struct sp_lane *lane)
{
    SP_OWN_WORK_SCOPE;
    lane->destroy_traffic = destroy;
    struct sp_traffic *traffic = lane->traffic = calloc(1, sizeof *traffic);
    if (traffic)
        traffic->window = sp_recording_take_window(
            lane->recording, lane->task_flags ? TASK_WINDOW_SIZE : SP_MAX_BLOCK_SIZE);
    else
        report_no_memory(lane);
    if (traffic && traffic->window.block) {
        traffic->log = (uint8_t *)traffic->window.block->words;
        lane->block->message_window = traffic->window.offset;
    }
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

static SP_COLD struct sp_tally *add_tally(struct sp_lane *lane, uint32_t kind, uint32_t number)
{
    struct sp_traffic *traffic = lane->traffic;
    SP_OWN_WORK_SCOPE;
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
    return tally;
}

static SP_INLINE void count(struct sp_lane *lane, const struct sp_traffic *traffic, uint32_t kind,
                            uint32_t number, sp_pair change)
{
    struct sp_tally *const *by_number = traffic->tallies[kind].by_number;
    size_t size = traffic->tallies[kind].size;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): without an array the size is 0
    struct sp_tally *tally = SP_LIKELY(number < size) ? by_number[number] : NULL;
    if (SP_UNLIKELY(!tally) && !(tally = add_tally(lane, kind, number)))
        return;
    *(volatile sp_pair *)tally = *(sp_pair *)tally + change;
}

static SP_INLINE void count_message(struct sp_lane *lane, const struct sp_traffic *traffic,
                                    uint32_t node, struct sp_mpi_message message, sp_pair change)
{
    count(lane, traffic, message.kind, node, change);
    if (message.kind == SP_MESSAGE_SEND) {
        count(lane, traffic, SP_TALLY_SIZE, sp_size_class(message.bytes), change);
        if (SP_LIKELY(message.peer >= 0))
            count(lane, traffic, SP_TALLY_PEER, (uint32_t)message.peer, change);
    }
}

/* A window that cannot be appended stays as it is, so a log has no holes, only an end. */
static SP_COLD void flush(struct sp_lane *lane)
{
    struct sp_traffic *traffic = lane->traffic;
    SP_OWN_WORK_SCOPE;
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
}

static SP_COLD void learn(struct sp_lane *lane, struct known *known,
                          const struct sp_mpi_communicator *on)
{
    SP_OWN_WORK_SCOPE;
    known->id = on->id;
    known->number = on->id ? (uint32_t)(sp_recording_add_communicator(lane->recording, on) + 1) : 0;
}

static SP_INLINE uint8_t *put(uint8_t *next, uint64_t number)
{
    for (; SP_UNLIKELY(number >= 0x80); number >>= 7)
        *next++ = (uint8_t)(number | 0x80);
    *next++ = (uint8_t)number;
    return next;
}

/* Times vary from call to call, so they take two bytes at least, which spares a wrong guess. */
static SP_INLINE uint8_t *put_ticks(uint8_t *next, uint64_t ticks)
{
    *next = (uint8_t)(ticks | 0x80);
    return put(next + 1, ticks >> 7);
}

static SP_INLINE void publish(struct sp_lane *lane, struct sp_traffic *traffic,
                              _Atomic uint64_t *published, uint64_t position)
{
    traffic->position = position;
    atomic_store_explicit(published, position, memory_order_release);
    if (SP_UNLIKELY((uint32_t)position > 8 * traffic->window.words - SP_MAX_MESSAGE_SIZE))
        flush(lane);
}

static SP_INLINE void log_message(struct sp_lane *lane, struct sp_traffic *traffic,
                                  struct sp_mpi_message message, struct place place)
{
    struct known *known = &traffic->known[message.communicator->id / 2 % KNOWN_COMMUNICATORS];
    if (SP_UNLIKELY(known->id != message.communicator->id))
        learn(lane, known, message.communicator);
    /* All is loaded first, since a stored byte might be any of it for all the compiler knows. */
    uint32_t communicator = known->number;
    uint64_t position = traffic->position;
    uint64_t gap = place.end - traffic->previous_end;
    _Atomic uint64_t *published = &lane->block->message_position;
    bool was_posted = place.posted != place.start;
    uint8_t *first = traffic->log + (uint32_t)position;
    uint8_t *next = first;
    traffic->previous_end = place.end;
    traffic->messages++;
    *next++ = (uint8_t)((message.kind + 1) | (was_posted ? SP_MESSAGE_WAS_POSTED : 0));
    next = put(next, place.end_node);
    next = put(next, (uint32_t)message.peer + 1);
    next = put(next, (uint32_t)message.tag + 1);
    next = put(next, communicator);
    next = put(next, message.bytes);
    next = put_ticks(next, gap);
    next = put_ticks(next, place.end - place.start);
    if (was_posted) {
        next = put(next, place.node);
        next = put_ticks(next, place.start - place.posted);
    }
    publish(lane, traffic, published, position + (uint64_t)(next - first));
}

static SP_INLINE void add(const struct sp_wrapped_call *call, int index,
                          const struct sp_mpi_post *post, struct sp_mpi_message message)
{
    struct sp_lane *lane = call->places[index].lane;
    struct sp_traffic *traffic = lane->traffic;
    if (SP_UNLIKELY(!traffic) && !(traffic = open_traffic(lane)))
        return;
    struct place place = {call->places[index].node, call->places[index].node,
                          post ? post->start : call->start, call->start, call->end};
    /* Another lane's path means nothing here, so the completing call stands in for it. */
    for (int at = 0; post && at < SP_MAX_POST_LANES; at++)
        if (post->places[at].lane_serial == lane->serial)
            place.node = post->places[at].node;
    count_message(lane, traffic, place.node, message, (sp_pair){1, message.bytes});
    if (SP_LIKELY(traffic->log))
        log_message(lane, traffic, message, place);
}

static SP_NOINLINE void add_to_all(const struct sp_wrapped_call *call,
                                   const struct sp_mpi_post *post,
                                   const struct sp_mpi_message *message)
{
    for (int i = 0; i < call->count; i++)
        add(call, i, post, *message);
}

void sp_mpi_call_add(const struct sp_wrapped_call *call, enum sp_message_kind kind, int peer,
                     int tag, uint64_t bytes, const struct sp_mpi_communicator *communicator)
{
    if (SP_UNLIKELY(call->count != 1))
        add_to_all(call, NULL, &(struct sp_mpi_message){kind, peer, tag, bytes, communicator});
    else
        add(call, 0, NULL, (struct sp_mpi_message){kind, peer, tag, bytes, communicator});
}

void sp_mpi_call_complete(const struct sp_wrapped_call *call, const struct sp_mpi_post *post,
                          const struct sp_mpi_message *message)
{
    if (SP_UNLIKELY(call->count != 1))
        add_to_all(call, post, message);
    else
        add(call, 0, post, *message);
}

void sp_mpi_call_post(const struct sp_wrapped_call *call, struct sp_mpi_post *post)
{
    post->start = SP_LIKELY(call->count > 0) ? call->start : sp_clock_ticks();
    for (int i = 0; i < SP_MAX_POST_LANES; i++) {
        post->places[i].lane_serial = i < call->count ? call->places[i].lane->serial : 0;
        post->places[i].node = i < call->count ? call->places[i].node : 0;
    }
}

void sp_mpi_call_post_send(const struct sp_wrapped_call *call, struct sp_mpi_post *post,
                           const struct sp_mpi_message *message)
{
    sp_mpi_call_post(call, post);
    for (int i = 0; i < SP_MAX_POST_LANES && i < call->count; i++) {
        const struct sp_traffic *traffic = call->places[i].lane->traffic;
        post->log_positions[i] = traffic ? traffic->position : 0;
    }
    add_to_all(call, NULL, message);
}

void sp_traffic_revoke(struct sp_lane *lane, uint32_t node, uint64_t position,
                       const struct sp_mpi_message *message)
{
    struct sp_traffic *traffic = lane->traffic;
    if (!traffic)
        return;
    count_message(lane, traffic, node, *message, -(sp_pair){1, message->bytes});
    if (!traffic->log)
        return;
    uint8_t *first = traffic->log + (uint32_t)traffic->position;
    uint8_t *next = put(put(first, SP_MESSAGE_REVOKED), position);
    traffic->messages++;
    publish(lane, traffic, &lane->block->message_position,
            traffic->position + (uint64_t)(next - first));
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
