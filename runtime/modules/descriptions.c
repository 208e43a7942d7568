#include "runtime/modules/descriptions.h"

#include "module_list.h"

#define DECLARE(name) extern const struct sp_module_description sp_##name##_description;
#define LIST(name) &sp_##name##_description,

SP_MODULES(DECLARE)

const struct sp_module_description *const sp_module_descriptions[SP_MAX_MODULES + 1] = {
    SP_MODULES(LIST) NULL};
