#include "counters/papi/event_set.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/base/descriptor.h"
#include "runtime/base/files.h"
#include "runtime/base/intern.h"

int sp_papi_set_create(struct sp_papi_set *set, pid_t thread)
{
    *set = (struct sp_papi_set){.handle = PAPI_NULL, .attached = thread};
    int result = PAPI_create_eventset(&set->handle);
    if (result == PAPI_OK)
        result = PAPI_assign_eventset_component(set->handle, 0);
    if (result == PAPI_OK && thread) {
        PAPI_option_t option = {.inherit = {set->handle, PAPI_INHERIT_ALL}};
        result = PAPI_attach(set->handle, (unsigned long)thread);
        if (result == PAPI_OK)
            result = PAPI_set_opt(PAPI_INHERIT, &option);
    }
    if (result != PAPI_OK)
        PAPI_destroy_eventset(&set->handle);
    return result;
}

/* PAPI does not tell its descriptors, so we compare the process's before and after. */
struct census {
    struct sp_intern before;
    struct sp_papi_set *set;
};

static int remember_descriptor(const char *name, void *context)
{
    struct census *census = context;
    uint64_t id = 0;
    if (ioctl((int)strtol(name, NULL, 10), PERF_EVENT_IOC_ID, &id) == 0)
        sp_intern_add(&census->before, name, strlen(name));
    return 0;
}

static int adopt_descriptor(const char *name, void *context)
{
    struct census *census = context;
    struct sp_papi_set *set = census->set;
    int fd = (int)strtol(name, NULL, 10);
    uint64_t id = 0;
    if (sp_intern_find(&census->before, name, strlen(name)) < 0 &&
        set->descriptor_count < SP_PAPI_MAX_DESCRIPTORS && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC); /* or the events would hold their counters past an exec */
        if (id < set->descriptors[set->leader].id)
            set->leader = set->descriptor_count;
        set->descriptors[set->descriptor_count].fd = fd;
        set->descriptors[set->descriptor_count++].id = id;
    }
    return 0;
}

int sp_papi_set_start(struct sp_papi_set *set, pid_t thread, const int *codes, size_t count)
{
    int result = sp_papi_set_create(set, thread);
    if (result != PAPI_OK)
        return result;
    struct census census = {.set = set};
    sp_list_folder("/proc/self/fd", remember_descriptor, &census);
    unsigned held = sp_descriptors_hold_standard();
    for (size_t i = 0; i < count && result == PAPI_OK; i++)
        result = PAPI_add_event(set->handle, codes[i]);
    if (result == PAPI_OK)
        result = PAPI_start(set->handle);
    sp_descriptors_release_standard(held);
    if (result == PAPI_OK)
        sp_list_folder("/proc/self/fd", adopt_descriptor, &census);
    else
        sp_papi_set_destroy(set);
    sp_intern_clear(&census.before);
    set->event_count = count;
    return result;
}

static bool owns_descriptor(const struct sp_papi_set *set, size_t index)
{
    uint64_t id = 0;
    return ioctl(set->descriptors[index].fd, PERF_EVENT_IOC_ID, &id) == 0 &&
           id == set->descriptors[index].id;
}

static bool owns_descriptors(const struct sp_papi_set *set)
{
    for (size_t i = 0; i < set->descriptor_count; i++)
        if (!owns_descriptor(set, i))
            return false;
    return true;
}

/* Inherited events have no ring buffer, so they poll as hung up and as nothing else. A file of the
 * application's does so only if it has nothing left to read. */
static bool all_poll_as_events(const struct sp_papi_set *set)
{
    struct pollfd polled[SP_PAPI_MAX_DESCRIPTORS];
    for (size_t i = 0; i < set->descriptor_count; i++)
        polled[i] = (struct pollfd){.fd = set->descriptors[i].fd, .events = POLLIN | POLLOUT};
    poll(polled, set->descriptor_count, 0);
    for (size_t i = 0; i < set->descriptor_count; i++)
        if (polled[i].revents != POLLHUP)
            return false;
    return true;
}

/* With one system call. PAPI reads each inherited event, but of others only the group's leader. */
static bool is_safe_to_read(const struct sp_papi_set *set)
{
    if (set->attached)
        return all_poll_as_events(set) || owns_descriptors(set);
    return set->descriptor_count == 0 || owns_descriptor(set, set->leader);
}

static bool owns_handle(const struct sp_papi_set *set)
{
    PAPI_option_t option;
    option.attach = (PAPI_attach_option_t){.eventset = set->handle};
    return !set->is_lost && PAPI_is_initialized() != PAPI_NOT_INITED &&
           (!set->attached || (PAPI_get_opt(PAPI_ATTACH, &option) > 0 &&
                               option.attach.tid == (unsigned long)set->attached));
}

/* The leader of a group that has lost its counters to another user reads as an empty file. For
 * inherited events PAPI overlooks that, and repeats the last totals. */
static bool is_evicted(const struct sp_papi_set *set)
{
    uint64_t count;
    return set->descriptor_count > 0 &&
           read(set->descriptors[set->leader].fd, &count, sizeof count) == 0;
}

bool sp_papi_set_read(struct sp_papi_set *set)
{
    long long totals[SP_PAPI_MAX_EVENTS];
    size_t size = set->event_count * sizeof *totals;
    if (!owns_handle(set) || !is_safe_to_read(set) || PAPI_read(set->handle, totals) != PAPI_OK ||
        (set->attached && memcmp(totals, set->last, size) == 0 && is_evicted(set))) {
        set->is_lost = true;
        return false;
    }
    memcpy(set->last, totals, size);
    return true;
}

void sp_papi_set_halt(struct sp_papi_set *set)
{
    for (size_t i = 0; i < set->descriptor_count; i++)
        if (owns_descriptor(set, i))
            ioctl(set->descriptors[i].fd, PERF_EVENT_IOC_DISABLE, 0);
    set->is_lost = true;
}

bool sp_papi_set_destroy(struct sp_papi_set *set)
{
    if (!owns_handle(set) || !owns_descriptors(set))
        return false;
    PAPI_stop(set->handle, set->last);
    PAPI_cleanup_eventset(set->handle);
    PAPI_destroy_eventset(&set->handle);
    set->is_lost = true;
    return true;
}
