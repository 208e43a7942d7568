/* A lane's counter set as an entry of the catalog. It lets member 0 evaluate the main metrics of
 * groups that only other ranks have counted. */
#ifndef SP_WRITER_COUNTER_SET_H
#define SP_WRITER_COUNTER_SET_H

#include "mpi/writer/collect/catalog.h"
#include "runtime/plugins/counters.h"

/* Sets that differ only in the values of constants, such as a measured clock rate, are one. */
int32_t sp_counter_set_add(struct sp_catalog *catalog, const struct sp_counter_set *set,
                           bool whole_rank);

struct sp_listed_set {
    struct sp_counter_set set; /* with the main metrics only; the strings are the catalog's */
    bool whole_rank;
    struct sp_buffer counters, metrics, constants;
};

/* Fails only when memory runs out. Clear the result in either case. */
int sp_counter_set_get(const struct sp_catalog *catalog, int32_t number,
                       struct sp_listed_set *listed);
void sp_listed_set_clear(struct sp_listed_set *listed);

#endif
