#include "runtime/lifecycle/pinning.h"

#include "runtime/base/ascii.h"
#include "runtime/base/install.h"

static struct sp_placement last;
static bool has_pinned;

int sp_pinning_apply(const struct sp_options *options, const struct sp_job *job,
                     struct sp_error *error)
{
    const struct sp_placement_plugin *plugin = sp_plugin_load("placement", error);
    /* The back end is not chosen yet, so this goes by what may happen. */
    bool counts_hardware =
        options->events[0] || (options->group[0] && !sp_is_alike(options->group, "OS"));
    struct sp_pin_request request = {.mode = options->pin,
                                     .job = job,
                                     .for_likwid = counts_hardware &&
                                                   (options->counters == SP_BACKEND_AUTO ||
                                                    options->counters == SP_BACKEND_LIKWID),
                                     .show = options->show_pinning};
    if (!plugin || plugin->pin(&request, &last, error) < 0)
        return -1;
    has_pinned = true;
    return 0;
}

const struct sp_placement *sp_pinning_last(void)
{
    return has_pinned ? &last : NULL;
}
