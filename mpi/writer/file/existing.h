/* What a profile that is already on the disk holds. Call these under sp_h5_quietly(). */
#ifndef SP_WRITER_EXISTING_H
#define SP_WRITER_EXISTING_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/file/h5.h"

struct sp_existing {
    char run_id[SP_RUN_ID_SIZE], job_key[SP_RUN_ID_SIZE], run_kind[16];
    char job_id[32], array_job_id[32];
    long sequence;
    bool is_empty;            /* nothing was recorded */
    int64_t start_ns, end_ns; /* from the Unix epoch */
};

/* Both return false if the file is not a readable profile. The fields are then empty, as they are
 * for a profile of the pure-Python scope-profiler. */
bool sp_existing_identify(struct sp_existing *existing, const char *path);
bool sp_existing_read(struct sp_existing *existing, hid_t file);

/* Reads what sp_existing_identify() would, for probe.h. */
void sp_existing_try(const char *path);

/* A job may use an id again, so the run's beginning, from the Unix epoch, is needed too. */
bool sp_existing_is_of(const struct sp_existing *existing, const char *run_id, int64_t began_ns);

/* Whether a profile of the same run has, for some rank, more than `index` describes. */
bool sp_existing_is_richer(const struct sp_existing *existing, const char *path,
                           const struct sp_index *index);

#endif
