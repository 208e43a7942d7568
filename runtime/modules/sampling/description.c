#include "runtime/modules/description.h"

/* Its samples are kept with their stacks, in the blocks of runtime/journal/stack_format.h. */
const struct sp_module_description sp_sampling_description = {
    .options = {{"sample", 0, SP_OPTION_RATE, "HZ",
                 .help = "sample each thread's stack (default 100 per CPU second)"}},
    .samples_stacks = true,
};
