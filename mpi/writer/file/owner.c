#include "mpi/writer/file/owner.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void sp_owner_self(char owner[SP_OWNER_SIZE])
{
    struct sp_process self = sp_process_self();
    snprintf(owner, SP_OWNER_SIZE, "%" PRIx64 "-%" PRIx64 "-%" PRIx64, self.system, self.born,
             (uint64_t)self.pid);
}

enum sp_liveness sp_owner_liveness(const char *owner)
{
    char *end;
    struct sp_process process = {.system = strtoull(owner, &end, 16)};
    if (*end != '-')
        return SP_ELSEWHERE;
    process.born = strtoull(end + 1, &end, 16);
    if (*end != '-')
        return SP_ELSEWHERE;
    process.pid = strtoll(end + 1, NULL, 16);
    return sp_process_liveness(&process);
}
