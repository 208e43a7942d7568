#include "mpi/writer/file/existing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "mpi/writer/file/probe.h"

/* The application may have the file open. With the same driver HDF5 would share it, and refuse
 * because our settings for locks differ. */
static hid_t open_apart(const char *path)
{
    hid_t access = sp_h5_access();
    hid_t file = H5Pset_fapl_stdio(access) < 0 ? -1 : H5Fopen(path, H5F_ACC_RDONLY, access);
    sp_h5_release(access);
    return file;
}

/* Reads a scalar attribute. */
static bool read_attribute(hid_t file, const char *group, const char *name, hid_t type, void *value)
{
    hid_t attribute = H5Aopen_by_name(file, group, name, H5P_DEFAULT, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    bool found = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    sp_h5_release(space);
    sp_h5_release(attribute);
    return found;
}

static void read_text(hid_t file, const char *group, const char *name, char *text, size_t size)
{
    hid_t type = sp_h5_text_type();
    char *value = NULL;
    bool found = read_attribute(file, group, name, type, (void *)&value) && value;
    snprintf(text, size, "%s", found ? value : "");
    H5free_memory(value);
    sp_h5_release(type);
}

bool sp_existing_read(struct sp_existing *existing, hid_t file)
{
    *existing = (struct sp_existing){0};
    char format[32];
    read_text(file, "/", "format", format, sizeof format);
    if (strcmp(format, SP_FORMAT_NAME) != 0)
        return H5Aexists(file, "scope_profiler_schema") > 0;
    int64_t wall_time_ns = 0;
    read_text(file, "metadata", "run_id", existing->run_id, sizeof existing->run_id);
    read_text(file, "metadata", "job_key", existing->job_key, sizeof existing->job_key);
    read_text(file, "metadata", "job_id", existing->job_id, sizeof existing->job_id);
    read_text(file, "metadata", "array_job_id", existing->array_job_id,
              sizeof existing->array_job_id);
    read_text(file, "metadata", "run_kind", existing->run_kind, sizeof existing->run_kind);
    read_attribute(file, "metadata", "start_time_ns", H5T_NATIVE_INT64, &existing->start_ns);
    read_attribute(file, "metadata", "wall_time_ns", H5T_NATIVE_INT64, &wall_time_ns);
    if (__builtin_add_overflow(existing->start_ns, wall_time_ns, &existing->end_ns))
        existing->end_ns = 0;
    hid_t lanes = H5Dopen2(file, sp_tables[SP_TABLE_LANES].name, H5P_DEFAULT);
    existing->is_empty = sp_h5_row_count(lanes) == 0;
    sp_h5_release(lanes);
    const char *dot = strrchr(existing->run_id, '.');
    existing->sequence = dot ? strtol(dot + 1, NULL, 10) : 0;
    return true;
}

static bool identify(struct sp_existing *existing, const char *path)
{
    hid_t file = open_apart(path);
    if (file < 0)
        return false;
    bool is_profile = sp_existing_read(existing, file);
    H5Fclose(file);
    return is_profile;
}

void sp_existing_try(const char *path)
{
    identify(&(struct sp_existing){0}, path);
}

bool sp_existing_identify(struct sp_existing *existing, const char *path)
{
    /* Opening a pipe would wait for its other end. */
    struct stat status;
    *existing = (struct sp_existing){0};
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           sp_probe_survives(sp_existing_try, path) && identify(existing, path);
}

bool sp_existing_is_of(const struct sp_existing *existing, const char *run_id, int64_t began_ns)
{
    return strcmp(existing->run_id, run_id) == 0 && existing->end_ns >= began_ns;
}

/* Reads two integer columns of a table, piece by piece. */
struct pair_reader {
    hid_t dataset, type;
    int64_t total_rows;
    struct sp_span piece;
    int64_t values[1024][2];
};

static void open_pairs(struct pair_reader *reader, hid_t file, enum sp_table_id table,
                       const char *first, const char *second)
{
    reader->dataset = H5Dopen2(file, sp_tables[table].name, H5P_DEFAULT);
    reader->total_rows = sp_h5_row_count(reader->dataset);
    reader->piece = (struct sp_span){0, 0};
    reader->type = H5Tcreate(H5T_COMPOUND, sizeof reader->values[0]);
    H5Tinsert(reader->type, first, 0, H5T_NATIVE_INT64);
    H5Tinsert(reader->type, second, sizeof(int64_t), H5T_NATIVE_INT64);
    memset(reader->values, 0, sizeof reader->values);
}

/* Returns NULL past the end, or where the file cannot be read. Rows are asked for in order. */
static const int64_t *pair_at(struct pair_reader *reader, int64_t row)
{
    const int64_t capacity = sizeof reader->values / sizeof reader->values[0];
    if (row >= reader->piece.first + reader->piece.count) {
        int64_t left = reader->total_rows - row;
        reader->piece = (struct sp_span){row, left < capacity ? left : capacity};
        if (left <= 0 ||
            sp_h5_read(reader->dataset, reader->type, reader->piece, reader->values) < 0) {
            reader->piece.count = reader->total_rows = 0;
            return NULL;
        }
    }
    return reader->values[row - reader->piece.first];
}

static void close_pairs(struct pair_reader *reader)
{
    sp_h5_release(reader->type);
    sp_h5_release(reader->dataset);
}

/* The write in MPI_Finalize completes the calls that are open. If a rank then goes on and dies,
 * they are open again, and nothing is lost by that. */
static bool has_more(hid_t file, const struct sp_rank_row *ours, int64_t rank_count, bool are_later)
{
    struct pair_reader ranks;
    struct pair_reader stats;
    open_pairs(&ranks, file, SP_TABLE_RANK_INFO, "start_ns", "event_count");
    open_pairs(&stats, file, SP_TABLE_STATS, "rank", "calls");
    bool more = false;
    const int64_t *pair;
    for (int64_t rank = 0, row = 0; rank < rank_count && !more; rank++) {
        uint64_t calls = 0;
        for (; (pair = pair_at(&stats, row)) && pair[0] == rank; row++)
            calls += (uint64_t)pair[1];
        int64_t reopened = are_later ? ours[rank].open_calls : 0;
        pair = pair_at(&ranks, rank);
        more = pair && ((pair[0] >= 0 && ours[rank].start_ns < 0) ||
                        pair[1] > ours[rank].rows[SP_TABLE_EVENTS].count + reopened ||
                        calls > (uint64_t)(ours[rank].calls + reopened));
    }
    close_pairs(&stats);
    close_pairs(&ranks);
    return more;
}

bool sp_existing_is_richer(const struct sp_existing *existing, const char *path,
                           const struct sp_index *index)
{
    hid_t file = open_apart(path);
    if (file < 0)
        return false;
    bool richer = has_more(file, sp_index_rows(index, SP_TABLE_RANK_INFO),
                           (int64_t)sp_index_count(index, SP_TABLE_RANK_INFO),
                           index->origin_ns + index->wall_time_ns > existing->end_ns);
    H5Fclose(file);
    return richer;
}
