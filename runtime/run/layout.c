#include "runtime/run/layout.h"

#include "runtime/base/files.h"

int sp_rank_path(char path[PATH_MAX], const char *base, int rank, const char *name)
{
    return sp_path(path, "%s/rank-%d%s%s", base, rank, *name ? "/" : "", name);
}
