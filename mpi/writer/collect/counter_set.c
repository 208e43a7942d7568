#include "mpi/writer/collect/counter_set.h"

static void describe_constants(struct sp_catalog *catalog, int32_t number,
                               const struct sp_counter_set *set)
{
    struct sp_buffer constants = {0};
    sp_buffer_put_number(&constants, (int64_t)set->constant_count);
    for (size_t i = 0; i < set->constant_count; i++) {
        sp_buffer_put_text(&constants, set->constants[i].symbol);
        sp_buffer_put(&constants, &set->constants[i].value, sizeof(double));
    }
    sp_catalog_describe(catalog, SP_DETAIL_CONSTANTS, number, &constants);
}

int32_t sp_counter_set_add(struct sp_catalog *catalog, const struct sp_counter_set *set,
                           bool whole_rank)
{
    struct sp_buffer key = {0};
    sp_buffer_put_text(&key, set->group);
    sp_buffer_put_text(&key, set->backend);
    sp_buffer_put_number(&key, whole_rank);
    sp_buffer_put_number(&key, (int64_t)set->counter_count);
    for (size_t i = 0; i < set->counter_count; i++) {
        sp_buffer_put_text(&key, set->counters[i].name);
        sp_buffer_put_text(&key, set->counters[i].symbol);
        sp_buffer_put_number(&key, set->counters[i].per_socket);
    }
    for (size_t i = 0; i < set->metric_count; i++) {
        if (set->metrics[i].is_main) {
            sp_buffer_put_text(&key, set->metrics[i].name);
            sp_buffer_put_text(&key, set->metrics[i].formula);
        }
    }
    int32_t number = sp_catalog_add_built(catalog, SP_NAME_SET, &key);
    describe_constants(catalog, number, set);
    return number;
}

static void take_constants(const char *cursor, struct sp_listed_set *listed)
{
    listed->set.constant_count = (size_t)sp_take_number(&cursor);
    for (size_t i = 0; i < listed->set.constant_count; i++) {
        struct sp_constant constant = {.symbol = sp_take_text(&cursor)};
        sp_take(&cursor, &constant.value, sizeof constant.value);
        sp_buffer_put(&listed->constants, &constant, sizeof constant);
    }
}

int sp_counter_set_get(const struct sp_catalog *catalog, int32_t number,
                       struct sp_listed_set *listed)
{
    size_t size;
    const char *cursor = sp_intern_key(&catalog->names[SP_NAME_SET], number, &size);
    const char *end = cursor + size;
    struct sp_counter_set *set = &listed->set;
    *listed = (struct sp_listed_set){0};
    set->group = sp_take_text(&cursor);
    set->backend = sp_take_text(&cursor);
    listed->whole_rank = sp_take_number(&cursor);
    set->counter_count = (size_t)sp_take_number(&cursor);
    for (size_t i = 0; i < set->counter_count; i++) {
        struct sp_counter counter = {.name = sp_take_text(&cursor)};
        counter.symbol = sp_take_text(&cursor);
        counter.per_socket = sp_take_number(&cursor);
        sp_buffer_put(&listed->counters, &counter, sizeof counter);
    }
    for (; cursor < end; set->metric_count++) {
        struct sp_metric metric = {.name = sp_take_text(&cursor), .is_main = true};
        metric.formula = sp_take_text(&cursor);
        sp_buffer_put(&listed->metrics, &metric, sizeof metric);
    }
    take_constants(sp_catalog_detail(catalog, SP_DETAIL_CONSTANTS, number), listed);
    set->counters = (const struct sp_counter *)listed->counters.data;
    set->metrics = (const struct sp_metric *)listed->metrics.data;
    set->constants = (const struct sp_constant *)listed->constants.data;
    return listed->counters.failed || listed->metrics.failed || listed->constants.failed ? -1 : 0;
}

void sp_listed_set_clear(struct sp_listed_set *listed)
{
    sp_buffer_clear(&listed->counters);
    sp_buffer_clear(&listed->metrics);
    sp_buffer_clear(&listed->constants);
}
