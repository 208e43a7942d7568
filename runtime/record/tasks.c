/* The lanes of tasks: the sp_task functions of runtime/concurrency.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/concurrency.h"
#include "runtime/own_work.h"
#include "runtime/record/awaits.h"
#include "runtime/record/clock.h"
#include "runtime/record/contexts.h"
#include "runtime/record/routes.h"

/* Of one recording. Later tasks share lanes, as those that are not measured do. */
enum { MAX_TRACKED_TASKS = 10000 };

/* A task in one channel. */
struct place {
    struct sp_recording *recording;   /* a reference, or NULL */
    uint64_t serial;                  /* of the channel */
    struct sp_activity_block *record; /* if it has one, it keeps its lane for good */
    struct sp_lane *lane;             /* or NULL */
    bool is_tracked;
};

struct sp_task {
    struct sp_context context; /* first, so that it leads to the task */
    atomic_int references;     /* its owner's, and that of the thread whose current task it is */
    enum sp_task_kind kind;
    bool is_measured, has_run;
    bool is_waiting; /* suspended inside a region, and nobody will tell when it resumes */
    int place_count;
    struct place *places; /* by slot */
    uint64_t epoch;       /* when the places were last brought up to date */
    uint64_t switched_at;
};

static SP_FAST_TLS struct sp_task *current;
static atomic_int waiting_tasks;

/* NULL until the binding has seen a task on this thread. `seen_version` is the probe's at the last
 * look, by the binding or by us. */
static SP_FAST_TLS const struct sp_task_probe *probe;
static SP_FAST_TLS uint64_t seen_version;

static struct place *end_of(const struct sp_task *task)
{
    return task->places + task->place_count;
}

static unsigned flags_of(const struct sp_task *task)
{
    return task->kind == SP_TASK_GREENLET ? SP_LANE_OF_GREENLETS : SP_LANE_OF_TASKS;
}

/* A sealed recording may have lost its memory in a fork. */
static bool is_live(const struct place *place)
{
    return place->recording && !place->recording->sealed;
}

static bool is_busy(const struct sp_lane *lane)
{
    return lane && (lane->hidden_depth > 0 || (sp_frame_kind(lane->top) != SP_FRAME_ROOT &&
                                               sp_frame_kind(lane->top) != SP_FRAME_FLOOR));
}

static uint64_t ticks_since_switch(const struct sp_task *task, const struct place *place,
                                   uint64_t now)
{
    uint64_t start = place->recording->start_ticks;
    uint64_t since = task->switched_at > start ? task->switched_at : start;
    return now > since ? now - since : 0;
}

static void take_lane(const struct sp_task *task, struct place *place, struct sp_lane *host)
{
    struct sp_lane **idle = &host->idle_lanes[task->kind];
    if (*idle && !place->record) {
        place->lane = *idle;
        *idle = place->lane->next_idle;
    } else if (!(place->lane = sp_lane_create_for_tasks(host, flags_of(task)))) {
        return;
    }
    host->recording->has_task_lanes = true;
    if (place->record)
        place->record->lane = place->lane->block->id + 1;
    sp_lane_place_under(place->lane, host, host->top);
}

static void give_lane_back(const struct sp_task *task, struct place *place)
{
    struct sp_lane *lane = place->lane;
    struct sp_lane *host = sp_routes_thread_lane((int)(place - task->places));
    place->lane = NULL;
    if (lane && !place->record && host && host->recording == lane->recording &&
        host->tid == lane->tid) {
        lane->next_idle = host->idle_lanes[task->kind];
        host->idle_lanes[task->kind] = lane;
    } else {
        sp_lane_destroy(lane);
    }
}

static void add_record(const struct sp_task *task, struct place *place, const struct sp_lane *host)
{
    uint64_t number = place->recording->tracked_tasks++;
    if (number == MAX_TRACKED_TASKS) {
        char note[160];
        snprintf(note, sizeof note,
                 "tasks past the first %d are not listed and share lanes; statistics stay exact",
                 MAX_TRACKED_TASKS);
        sp_recording_note(place->recording, note);
    }
    if (number >= MAX_TRACKED_TASKS ||
        !(place->record = sp_recording_allocate(place->recording, sizeof *place->record)))
        return;
    place->record->flags = flags_of(task);
    place->record->tid = host->tid;
    place->record->start = task->has_run ? place->recording->start_ticks : sp_clock_ticks();
    place->record->steps = task == current;
    sp_block_publish(&place->record->block, SP_BLOCK_ACTIVITY);
}

/* After a checkpoint or a fork, the calls that are open go on in the new recording. */
static void carry_over(const struct sp_task *task, struct place *place, const struct place *old,
                       struct sp_lane *host)
{
    if (old->serial != place->serial)
        return;
    bool is_inherited = !old->recording->store.header;
    if (old->record && place->record && !is_inherited) {
        memcpy(place->record->name, old->record->name, sizeof old->record->name);
        memcpy(place->record->coroutine, old->record->coroutine, sizeof old->record->coroutine);
    }
    if (is_busy(old->lane))
        take_lane(task, place, host);
    if (!place->lane)
        return;
    struct sp_reading reading;
    sp_reading_at_entry(&reading, place->recording->counter_plugin, host->is_main_thread);
    sp_lane_carry_over(place->lane, old->lane, is_inherited, &reading);
    if (task == current)
        sp_await_end(place->lane, reading.ticks);
}

static struct place *place_in(struct sp_task *task, int slot)
{
    if (slot >= task->place_count) {
        struct place *places = reallocarray(task->places, (size_t)slot + 1, sizeof *places);
        if (!places)
            return NULL;
        memset(places + task->place_count, 0,
               (size_t)(slot + 1 - task->place_count) * sizeof *places);
        task->places = places;
        task->place_count = slot + 1;
    }
    return &task->places[slot];
}

static struct place *update_place(struct sp_task *task, const struct sp_channel *channel,
                                  struct sp_lane *host)
{
    struct place *place = place_in(task, channel->slot);
    if (!place)
        return NULL;
    struct place old = *place;
    bool is_new = old.recording != host->recording;
    if (is_new) {
        sp_recording_retain(host->recording);
        *place = (struct place){.recording = host->recording, .serial = channel->serial};
    }
    if (!place->is_tracked && task->is_measured && sp_channel_is_tracking(channel)) {
        place->is_tracked = true;
        add_record(task, place, host);
    }
    if (is_new && old.recording) {
        carry_over(task, place, &old, host);
        sp_lane_destroy(old.lane);
        sp_recording_release(old.recording);
    }
    return place;
}

static struct sp_lane *lane_for_calls(const struct sp_channel *channel, struct sp_lane *host)
{
    struct place *place = current ? update_place(current, channel, host) : NULL;
    if (place && !place->lane)
        take_lane(current, place, host);
    return place && place->lane ? place->lane : host;
}

static bool may_switch_unseen(void)
{
    return probe && (current ? !current->is_measured : waiting_tasks > 0);
}

static bool is_inside_region(const struct sp_context *context)
{
    const struct sp_task *task = (const struct sp_task *)context;
    return task->references > 0 && (task == current || task->is_waiting);
}

static const struct sp_lane *current_lane(int slot, const struct sp_lane *host)
{
    bool must_look = may_switch_unseen() && probe->version() != seen_version;
    if (must_look && !sp_contexts_try_lock())
        return host;
    const struct sp_task *task =
        must_look ? (struct sp_task *)sp_contexts_find(probe, is_inside_region) : current;
    const struct place *place = task && slot < task->place_count ? &task->places[slot] : NULL;
    const struct sp_lane *lane =
        place && place->lane && place->recording == host->recording ? place->lane : host;
    if (must_look)
        sp_contexts_unlock();
    return lane;
}

/* Without the GIL, so another thread may be dropping the last reference to what is found. */
static bool catch_up(void)
{
    uint64_t version = may_switch_unseen() ? probe->version() : seen_version;
    if (version != seen_version) {
        seen_version = version;
        sp_contexts_lock();
        struct sp_task *task = (struct sp_task *)sp_contexts_find(probe, is_inside_region);
        int count = task ? task->references : 0;
        if (count == 0 || !atomic_compare_exchange_strong(&task->references, &count, count + 1))
            task = NULL;
        sp_contexts_unlock();
        sp_task_switch(NULL); /* it has been away, also if it is the same */
        sp_task_switch(task);
        sp_task_destroy(task);
    }
    return may_switch_unseen();
}

static void set_waiting(struct sp_task *task, bool is_waiting)
{
    if (task->is_waiting != is_waiting)
        waiting_tasks += is_waiting ? 1 : -1;
    task->is_waiting = is_waiting;
}

static void visit_channel(const struct sp_channel *channel, struct sp_lane *host, void *task)
{
    update_place(task, channel, host);
}

static void update_places(struct sp_task *task)
{
    uint64_t epoch = sp_channels_epoch;
    if (task->is_measured && task->epoch != epoch) {
        task->epoch = epoch;
        sp_routes_visit_tracking(visit_channel, task);
    }
}

static void end_step(struct sp_task *task, uint64_t now)
{
    for (struct place *place = task->places; place < end_of(task); place++)
        if (is_live(place) && place->record && task->is_measured)
            place->record->running += ticks_since_switch(task, place, now);
    task->switched_at = now;
}

static void suspend(struct sp_task *task, uint64_t now)
{
    update_places(task);
    end_step(task, now);
    for (struct place *place = task->places; place < end_of(task); place++) {
        if (!is_live(place))
            continue;
        if (!is_busy(place->lane) && !place->record)
            give_lane_back(task, place);
        else if (is_busy(place->lane) && place->is_tracked && task->is_measured)
            sp_await_begin(place->lane, now);
        else if (is_busy(place->lane))
            sp_await_hide(place->lane);
    }
    set_waiting(task, !task->is_measured && sp_task_is_busy(task));
}

static void resume(struct sp_task *task, uint64_t now)
{
    set_waiting(task, false);
    update_places(task);
    for (struct place *place = task->places; place < end_of(task); place++) {
        if (!is_live(place))
            continue;
        if (place->record && task->is_measured) {
            place->record->steps++;
            place->record->awaiting += task->has_run ? ticks_since_switch(task, place, now) : 0;
        }
        if (is_busy(place->lane))
            sp_await_end(place->lane, now);
    }
    task->has_run = task->is_measured;
    task->switched_at = now;
}

static void close_calls(struct sp_lane *lane)
{
    struct sp_reading reading;
    sp_await_end(lane, sp_clock_ticks());
    sp_reading_at_entry(&reading, lane->recording->counter_plugin, lane->is_main_thread);
    lane->hidden_depth = 0;
    while (is_busy(lane))
        sp_lane_close(lane, &reading);
}

static void leave_places(struct sp_task *task)
{
    set_waiting(task, false);
    for (struct place *place = task->places; place < end_of(task); place++) {
        if (is_live(place) && is_busy(place->lane))
            close_calls(place->lane);
        give_lane_back(task, place);
        sp_recording_release(place->recording);
        *place = (struct place){0};
    }
}

static void leave_thread(void)
{
    sp_task_switch(NULL);
}

struct sp_task *sp_task_create(enum sp_task_kind kind)
{
    static const struct sp_task_hooks hooks = {lane_for_calls, current_lane, leave_thread,
                                               catch_up};
    SP_OWN_WORK_SCOPE;
    sp_routes_use_tasks(&hooks);
    struct sp_task *task = malloc(sizeof *task);
    if (task)
        *task = (struct sp_task){.references = 1, .kind = kind};
    return task;
}

void sp_task_destroy(struct sp_task *task)
{
    if (!task || --task->references > 0)
        return;
    SP_OWN_WORK_SCOPE;
    sp_context_set(&task->context, NULL);
    leave_places(task);
    free(task->places);
    free(task);
}

static SP_NOINLINE void switch_to(struct sp_task *task)
{
    struct sp_task *old = current;
    SP_OWN_WORK_SCOPE;
    uint64_t now = (old && old->is_measured) || task ? sp_clock_ticks() : 0;
    if (old)
        suspend(old, now);
    current = NULL;
    if (task) {
        task->references++;
        resume(task, now);
    }
    current = task;
    sp_routes_forget();
    sp_task_destroy(old);
}

void sp_task_switch(struct sp_task *task)
{
    if (task != current)
        switch_to(task);
}

/* All that a task does inside a region, it does in the context of the region's start or below. */
void sp_task_seen(struct sp_task *task, const struct sp_task_probe *binding)
{
    if (task)
        probe = binding;
    if (probe)
        seen_version = probe->version();
    if (task && !sp_task_is_busy(task))
        sp_context_set(&task->context, probe->context(NULL));
}

bool sp_task_is_busy(const struct sp_task *task)
{
    for (struct place *place = task->places; place < end_of(task); place++)
        if (is_live(place) && is_busy(place->lane))
            return true;
    return false;
}

void sp_task_settle(void)
{
    if (current && !current->is_measured && !sp_task_is_busy(current))
        sp_task_switch(NULL);
}

void sp_task_measure(struct sp_task *task)
{
    if (task->is_measured)
        return;
    task->is_measured = true;
    task->epoch = 0;
    task->switched_at = sp_clock_ticks();
    update_places(task);
    task->has_run = task == current;
}

void sp_task_stop_measuring(struct sp_task *task)
{
    if (task == current)
        end_step(task, sp_clock_ticks());
    task->is_measured = task->has_run = false;
}

bool sp_task_has_record(const struct sp_task *task)
{
    for (struct place *place = task->places; place < end_of(task); place++)
        if (is_live(place) && place->record)
            return true;
    return false;
}

void sp_task_name(struct sp_task *task, const char *name, const char *coroutine)
{
    for (struct place *place = task->places; place < end_of(task); place++) {
        struct sp_activity_block *record = is_live(place) ? place->record : NULL;
        if (record && name)
            snprintf(record->name, sizeof record->name, "%s", name);
        if (record && coroutine)
            snprintf(record->coroutine, sizeof record->coroutine, "%s", coroutine);
    }
}

void sp_task_finish(struct sp_task *task)
{
    SP_OWN_WORK_SCOPE;
    update_places(task);
    uint64_t now = sp_clock_ticks();
    if (task == current)
        end_step(task, now);
    for (struct place *place = task->places; place < end_of(task); place++)
        if (is_live(place) && place->record)
            place->record->end = now;
    task->is_measured = false;
    leave_places(task);
    sp_routes_forget();
}
