#include "runtime/life/pinning.h"

#include "runtime/base/install.h"

static struct sp_placement last;
static bool has_pinned;

int sp_pinning_apply(const struct sp_options *options, const struct sp_job *job,
                     struct sp_error *error)
{
    const struct sp_placement_plugin *plugin = sp_plugin_load("placement", error);
    if (!plugin || plugin->pin(options->pin, job, options->show_pinning, &last, error) < 0)
        return -1;
    has_pinned = true;
    return 0;
}

const struct sp_placement *sp_pinning_last(void)
{
    return has_pinned ? &last : NULL;
}
