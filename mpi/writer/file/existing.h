/* What a profile that is already on the disk holds. Call these under sp_h5_quietly(). */
#ifndef SP_WRITER_EXISTING_H
#define SP_WRITER_EXISTING_H

#include "mpi/writer/collect/index.h"

struct sp_existing {
    char run_id[SP_RUN_ID_SIZE], job_key[SP_RUN_ID_SIZE], run_kind[16];
    char job_id[32], array_job_id[32];
    int64_t start_ns, end_ns; /* from the Unix epoch */
};

/* Returns false, and leaves all fields empty, if the file is not a readable profile. */
bool sp_existing_identify(struct sp_existing *existing, const char *path);

/* Whether a profile of the same run has, for some rank, more than `index` describes. */
bool sp_existing_is_richer(const struct sp_existing *existing, const char *path,
                           const struct sp_index *index);

#endif
