/* The functions of runtime/mpi_calls.h that must find the thread's lanes. traffic.c has the rest.
 */
#include "runtime/mpi_calls.h"

#include "runtime/record/routes.h"
#include "runtime/record/traffic.h"

void sp_mpi_note(enum sp_mpi_gap gap, const char *text)
{
    const struct sp_route *route = sp_routes_find_wrapped(SP_CLASS_MPI, false);
    unsigned bit = 1U << (SP_TROUBLE_MPI_GAPS + gap);
    for (int i = 0; route && i < route->count; i++) {
        struct sp_recording *recording = route->lanes[i]->recording;
        if (!(recording->troubles & bit) && !(atomic_fetch_or(&recording->troubles, bit) & bit))
            sp_recording_note(recording, text);
    }
}

/* Only a lane's own thread may write to it. */
void sp_mpi_revoke_send(const struct sp_mpi_post *post, const struct sp_mpi_message *message)
{
    const struct sp_route *route = sp_routes_find_wrapped(SP_CLASS_MPI, false);
    for (int at = 0; route && at < SP_MAX_POST_LANES && post->places[at].lane_serial; at++) {
        int i = 0;
        while (i < route->count && route->lanes[i]->serial != post->places[at].lane_serial)
            i++;
        if (i < route->count)
            sp_traffic_revoke(route->lanes[i], post->places[at].node, post->log_positions[at],
                              message);
        else
            sp_mpi_note(SP_GAP_CANCELLED_SEND,
                        "a cancelled send still counts as a message, since another thread or an "
                        "earlier run had recorded it");
    }
}
