/* The functions of runtime/tracing.h. */
#include "runtime/tracing.h"

#include "runtime/lifecycle/launched.h"
#include "runtime/lifecycle/session.h"
#include "runtime/own_work.h"
#include "runtime/record/calls.h"
#include "runtime/record/clock.h"
#include "runtime/record/lines.h"
#include "runtime/record/regions.h"
#include "runtime/record/routes.h"
#include "runtime/run/marks.h"

int sp_region_traced(const char *name, const char *file, int line)
{
    int region = sp_region_at(name, file, line);
    sp_regions_mark_traced(region);
    return region;
}

uint64_t sp_traced_now(void)
{
    return sp_clock_ticks();
}

void sp_traced_end_since(struct sp_run *run, uint64_t traced_now)
{
    sp_calls_end_traced(sp_session_caller(run), traced_now);
}

bool sp_run_would_record(struct sp_run *run, int region)
{
    const struct sp_route *route = sp_routes_find(sp_session_caller(run), false);
    for (int i = 0; route && i < route->count; i++)
        if (sp_lane_would_record(route->lanes[i], region))
            return true;
    return false;
}

void sp_run_count_line(struct sp_run *run, const struct sp_source_line *line, int64_t hits,
                       int64_t time_ns)
{
    SP_OWN_WORK_SCOPE;
    const struct sp_route *route = sp_routes_find(sp_session_caller(run), false);
    for (int i = 0; route && i < route->count; i++)
        sp_lines_count(route->lanes[i]->recording, line, hits, time_ns);
}

static void note(struct sp_run *run, const char *text)
{
    const struct sp_route *route = sp_routes_find(sp_session_caller(run), false);
    for (int i = 0; route && i < route->count; i++)
        sp_recording_note(route->lanes[i]->recording, text);
}

void sp_run_report(struct sp_run *run, const char *text)
{
    SP_OWN_WORK_SCOPE;
    sp_warn("%s", text);
    note(run, text);
}

bool sp_launcher_report(const char *text)
{
    const struct sp_participant *participant = sp_launched_participant();
    if (!participant)
        return false;
    SP_OWN_WORK_SCOPE;
    sp_run_warn_once(&participant->folder, text);
    note(NULL, text);
    return true;
}
