#include "runtime/modules/description.h"

/* Its accounts are kept with their stacks, in the blocks of runtime/journal/memory_format.h. */
const struct sp_module_description sp_memory_description = {
    .options = {{"memory", .help = "sample allocations: peaks and leaks by line, and RSS"}},
    .preload = "memory.so",
    .samples_stacks = true,
};
