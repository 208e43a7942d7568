/* A running PAPI event set, and the kernel descriptors behind it.
 *
 * PAPI trusts its descriptors and its handles, but the application may close the first and, by
 * shutting PAPI down, void the second. A set checks both before each use. */
#ifndef SP_COUNTERS_PAPI_EVENT_SET_H
#define SP_COUNTERS_PAPI_EVENT_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { SP_PAPI_MAX_EVENTS = 32, SP_PAPI_MAX_DESCRIPTORS = 64 };

struct sp_papi_set {
    int handle;
    pid_t attached; /* the thread that it follows with all that this starts, or 0 */
    bool is_lost;
    size_t event_count, descriptor_count;
    size_t leader; /* the oldest of the descriptors */
    struct {
        int fd;
        uint64_t id;
    } descriptors[SP_PAPI_MAX_DESCRIPTORS];
    long long last[SP_PAPI_MAX_EVENTS];
};

/* These return PAPI's codes. Only sp_papi_set_read() may run beside a call on another set. */

/* Makes an empty set for `thread` and its descendants, or with 0 for the calling thread alone. */
int sp_papi_set_create(struct sp_papi_set *set, pid_t thread);

/* Makes a set of these events and starts it. On failure there is nothing to destroy. */
int sp_papi_set_start(struct sp_papi_set *set, pid_t thread, const int *codes, size_t count);

/* Leaves the totals in `last`. Once it has failed it always does, as counts have gone missing. */
bool sp_papi_set_read(struct sp_papi_set *set);

/* Frees the hardware counters. Uses no heap. */
void sp_papi_set_halt(struct sp_papi_set *set);

/* Returns false if the set was lost, and is left as it is. */
bool sp_papi_set_destroy(struct sp_papi_set *set);

#endif
