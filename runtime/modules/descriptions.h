/* The descriptions of the modules that are built in. */
#ifndef SP_MODULES_DESCRIPTIONS_H
#define SP_MODULES_DESCRIPTIONS_H

#include "runtime/modules/description.h"

enum { SP_MAX_MODULES = 16 };

/* Ends with NULL. */
extern const struct sp_module_description *const sp_module_descriptions[SP_MAX_MODULES + 1];

#endif
