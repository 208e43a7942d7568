/* How a module follows each call of a region, as one that times devices must. At most one module
 * may have them, and they take every call off the hot path. The lanes of a route share one `call`.
 * All run on the lanes' own thread. */
#ifndef SP_RECORD_REGION_HOOKS_H
#define SP_RECORD_REGION_HOOKS_H

#include <stdbool.h>

struct sp_frame;
struct sp_lane;
struct sp_route;

struct sp_region_hooks {
    /* `begin` and `end` may run a binding's code, so the route is void after them. */

    /* Before the lanes enter the region. Returns NULL, or a call to pass to `attach`. */
    void *(*begin)(const struct sp_route *route, int region);
    /* Gives the call to the lanes that have `opened` it. `route` is NULL if the runs have ended. */
    void (*attach)(void *call, const struct sp_route *route, const bool *opened);
    /* Before the lanes leave the region. Returns whether it has waited, which the call includes. */
    bool (*end)(const struct sp_route *route, int region);

    /* The rest comes only for a lane whose `hooks` the module has set. */

    /* After a checkpoint, the top frame goes on with what `frame` of the lane `old` had. */
    void (*carry_over)(struct sp_lane *lane, const struct sp_lane *old,
                       const struct sp_frame *frame);
    void (*close)(struct sp_lane *lane);   /* the top frame is about to be closed */
    void (*destroy)(struct sp_lane *lane); /* the lane is about to be freed */
};

#endif
