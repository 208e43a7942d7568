#include "mpi/writer/summary/reduce.h"

void sp_reduce(struct sp_team *team, void *sums, bool *failed,
               void (*pack)(const void *sums, struct sp_buffer *message),
               void (*merge)(void *sums, const struct sp_buffer *message))
{
    int children[SP_TEAM_MAX_CHILDREN];
    int count = sp_team_children(team, children);
    for (int i = 0; i < count; i++) {
        struct sp_buffer message = {0};
        sp_team_receive(team, children[i], &message);
        *failed |= message.failed;
        if (!*failed)
            merge(sums, &message);
        sp_buffer_clear(&message);
    }
    if (team->member == 0)
        return;
    struct sp_buffer message = {.failed = *failed};
    if (!*failed)
        pack(sums, &message);
    sp_team_send(team, sp_team_parent(team), &message);
    sp_buffer_clear(&message);
}
