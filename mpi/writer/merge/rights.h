/* A manifest names places to write to and to remove, so root merges another user's run as that
 * user. Not thread-safe. */
#ifndef SP_MERGE_RIGHTS_H
#define SP_MERGE_RIGHTS_H

#include <stdbool.h>

#include "runtime/base/error.h"

/* Whether this process is root's, and `path` itself, even if it is a link, another user's. */
bool sp_rights_must_drop(const char *path);

/* Takes the user id, group id and groups of the owner of `path`, for good. */
int sp_rights_drop(const char *path, struct sp_error *error);

#endif
