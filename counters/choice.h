/* From the options to a group and a back end that counts it. Not thread-safe. */
#ifndef SP_COUNTERS_CHOICE_H
#define SP_COUNTERS_CHOICE_H

#include "counters/backend.h"

/* A back end that has started, with its group. */
struct sp_counting {
    const struct sp_backend_ops *ops;
    struct sp_group *group;
    struct sp_setup setup;
};

/* These three are the operations of the same names in struct sp_counter_plugin. */
enum sp_counter_verdict sp_counters_choose(const struct sp_counter_request *request,
                                           enum sp_backend *backend, struct sp_error *reason);
void sp_counters_anchor_files(struct sp_options *options);
int sp_counters_list_groups(const struct sp_options *options, struct sp_error *error);

/* Starts this rank's group. What `counting` then holds lives as long as the process. */
int sp_counters_start(const struct sp_counter_request *request, enum sp_backend backend,
                      struct sp_counting *counting, struct sp_error *error);

/* Whether the group's events are of a kind that this back end knows. */
bool sp_backend_suits(enum sp_backend backend, const struct sp_group *group);

#endif
