#include "mpi/writer/file/shared_tables.h"

#include <stdlib.h>

#include "mpi/writer/file/team_file.h"

enum {
    CHUNK_ROWS = 32768, /* of a compressed timeline; within HDF5's default chunk cache */
    PIECE_BYTES = 4 * CHUNK_ROWS * (int)sizeof(struct sp_event),
    DEFLATE_LEVEL = 1,
};

/* Fletcher's sums over 32-bit words, so they do not depend on where the pieces were cut. */
struct checksum {
    uint64_t sum, weighted;
};

static void add_to_checksum(struct checksum *checksum, const void *rows, size_t size)
{
    const uint32_t *words = rows;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        checksum->sum += words[i];
        checksum->weighted += checksum->sum;
    }
}

/* One member's writing of one table. */
struct stream {
    struct sp_sink sink;
    struct sp_team *team;
    hid_t dataset, type, transfer;
    int64_t total_rows;
    bool compress;
    char *piece;
    struct sp_span pending;    /* the rows in `piece` */
    struct checksum *checksum; /* or NULL */
    bool failed;               /* here; the cause is in the sink's `error` */
    bool ended;                /* on all members: there was a failure, or no more rows */
};

static int64_t rows_per_piece(const struct sp_table *table)
{
    int64_t rows = (int64_t)(PIECE_BYTES / table->row_size);
    return rows < CHUNK_ROWS ? rows : rows - rows % CHUNK_ROWS;
}

static void write_pending(struct stream *stream)
{
    int64_t count = stream->pending.count;
    hid_t memory = sp_h5_slice(count ? count : 1, (struct sp_span){0, count});
    hid_t slice = sp_h5_slice(stream->total_rows, stream->pending);
    if (H5Dwrite(stream->dataset, stream->type, memory, slice, stream->transfer, stream->piece) <
        0) {
        sp_h5_fail(stream->sink.error, "writing rows failed");
        stream->failed = true;
    }
    sp_h5_release(slice);
    sp_h5_release(memory);
    if (stream->checksum)
        add_to_checksum(stream->checksum, stream->piece,
                        (size_t)count * stream->sink.table->row_size);
    stream->pending = (struct sp_span){stream->pending.first + count, 0};
}

/* Collective. Every member takes part in every write, if need be with no rows. */
static void run_round(struct stream *stream)
{
    enum { FAILED, HAS_ROWS, COUNT };
    int64_t any[COUNT] = {[FAILED] = stream->failed, [HAS_ROWS] = stream->pending.count > 0};
    sp_team_combine(stream->team, SP_TEAM_MAX, any, COUNT);
    stream->ended = any[FAILED] || !any[HAS_ROWS] || stream->team->broken;
    if (!stream->ended)
        write_pending(stream);
}

/* Pieces end where chunks do, so that few chunks are compressed twice. */
static size_t room_left(const struct stream *stream)
{
    int64_t size = rows_per_piece(stream->sink.table);
    int64_t in_chunk =
        stream->compress && size >= CHUNK_ROWS ? stream->pending.first % CHUNK_ROWS : 0;
    return (size_t)(size - in_chunk - stream->pending.count);
}

static void *claim(struct sp_sink *sink, size_t *count)
{
    struct stream *stream = (struct stream *)sink;
    if (room_left(stream) == 0)
        run_round(stream);
    if (stream->ended || stream->failed)
        return NULL;
    if (*count > room_left(stream))
        *count = room_left(stream);
    char *rows = stream->piece + (size_t)stream->pending.count * stream->sink.table->row_size;
    stream->pending.count += (int64_t)*count;
    return rows;
}

static int stream_rows(struct stream *stream, const struct sp_share *share)
{
    struct sp_sink *sink = &stream->sink;
    for (size_t i = 0; i < share->rank_count && !stream->failed && !sink->has_failed; i++) {
        sink->numbered = &share->ranks[i];
        sink->table->produce(sink);
    }
    stream->failed |= sink->has_failed && !stream->ended;
    while (!stream->ended)
        run_round(stream);
    return stream->failed ? -1 : 0;
}

static hid_t create_dataset(hid_t file, const struct stream *stream)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t space = sp_h5_space(stream->total_rows);
    bool failed = H5Pset_obj_track_times(creation, false) < 0;
    if (stream->compress && stream->total_rows > 0) {
        hsize_t chunk = stream->total_rows < CHUNK_ROWS ? (hsize_t)stream->total_rows : CHUNK_ROWS;
        failed |= H5Pset_chunk(creation, 1, &chunk) < 0 || H5Pset_shuffle(creation) < 0 ||
                  H5Pset_deflate(creation, DEFLATE_LEVEL) < 0;
    } else {
        failed |= H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER) < 0;
    }
    hid_t dataset = failed ? -1
                           : H5Dcreate2(file, stream->sink.table->name, stream->type, space,
                                        H5P_DEFAULT, creation, H5P_DEFAULT);
    sp_h5_release(space);
    sp_h5_release(creation);
    return dataset;
}

static int write_table(struct stream *stream, hid_t file, const struct sp_share *share)
{
    stream->type = sp_h5_row_type(stream->sink.table);
    stream->dataset = create_dataset(file, stream);
    if (stream->dataset < 0) {
        sp_h5_fail(stream->sink.error, "cannot create a table");
        stream->failed = true;
    }
    int result = stream_rows(stream, share);
    if (stream->dataset >= 0 && H5Dclose(stream->dataset) < 0 && result == 0)
        result = sp_h5_fail(stream->sink.error, "writing rows failed");
    sp_h5_release(stream->type);
    return sp_team_agree(stream->team, result, stream->sink.error);
}

static bool table_matches(hid_t file, const struct sp_table *table, struct sp_span rows,
                          struct checksum written, char *piece)
{
    hid_t dataset = H5Dopen2(file, table->name, H5P_DEFAULT);
    hid_t type = sp_h5_row_type(table);
    struct checksum found = {0};
    while (rows.count > 0) {
        int64_t count = rows.count < rows_per_piece(table) ? rows.count : rows_per_piece(table);
        if (sp_h5_read(dataset, type, (struct sp_span){rows.first, count}, piece) < 0)
            break;
        add_to_checksum(&found, piece, (size_t)count * table->row_size);
        rows = (struct sp_span){rows.first + count, rows.count - count};
    }
    sp_h5_release(type);
    sp_h5_release(dataset);
    return rows.count == 0 && found.sum == written.sum && found.weighted == written.weighted;
}

static int verify(const char *path, const struct sp_share *share, const struct checksum *written,
                  char *piece, struct sp_error *error)
{
    hid_t file = sp_h5_open(path, H5F_ACC_RDONLY);
    bool matches = file >= 0;
    for (int id = 0; matches && id < share->tables->count; id++)
        if (sp_table_is_shared(&share->tables->each[id]))
            matches =
                table_matches(file, &share->tables->each[id], share->rows[id], written[id], piece);
    H5Fclose(file);
    return matches ? 0 : sp_fail(error, "rows did not reach the disk, which may be full");
}

static int write_tables(const struct sp_draft *draft, struct sp_team *team,
                        const struct sp_share *share, bool compress, char *piece,
                        struct sp_error *error)
{
    struct checksum checksums[SP_MAX_TABLES] = {0};
    struct sp_team_file file;
    if (sp_team_file_open(&file, team, draft, error) < 0)
        return -1;
    int result = 0;
    for (int id = 0; result == 0 && id < share->tables->count; id++) {
        if (!sp_table_is_shared(&share->tables->each[id]))
            continue;
        struct stream stream = {.sink = {&share->tables->each[id], NULL, claim, .error = error},
                                .team = team,
                                .transfer = file.transfer,
                                .total_rows = share->total_rows[id],
                                .compress = compress && share->tables->each[id].is_timeline,
                                .piece = piece,
                                .pending = {share->rows[id].first, 0},
                                .checksum = draft->reserved ? NULL : &checksums[id]};
        result = write_table(&stream, file.file, share);
    }
    result = sp_team_file_close(&file, team, result, error);
    if (result < 0 || draft->reserved)
        return result;
    return sp_team_agree(team, verify(draft->path, share, checksums, piece, error), error);
}

int sp_shared_tables_write(const struct sp_draft *draft, struct sp_team *team,
                           const struct sp_share *share, bool compress, struct sp_error *error)
{
    char *piece = malloc(PIECE_BYTES);
    int result = sp_team_agree(team, piece ? 0 : sp_out_of_memory(error), error);
    if (piece && result == 0)
        result = write_tables(draft, team, share, compress, piece, error);
    free(piece);
    return result;
}

/* H5Pset_deflate() succeeds without zlib, and a parallel write then fails or hangs. */
bool sp_shared_tables_can_compress(struct sp_team *team)
{
    int64_t has_zlib = H5Zfilter_avail(H5Z_FILTER_DEFLATE) > 0;
    sp_team_combine(team, SP_TEAM_MIN, &has_zlib, 1);
    if (!has_zlib && team->member == 0)
        sp_warn("the timeline is not compressed, because this HDF5 was built without zlib");
    return has_zlib;
}

uint64_t sp_shared_tables_size(const struct sp_share *share, const struct sp_team *team,
                               bool compress)
{
    enum { HEADERS = 32768, DESCRIPTION = 2048 };
    uint64_t size = HEADERS;
    for (int id = 0; id < share->tables->count; id++) {
        const struct sp_table *table = &share->tables->each[id];
        uint64_t rows = (uint64_t)share->total_rows[id];
        size += rows * table->row_size + (rows > 0 && table->description ? DESCRIPTION : 0);
    }
    if (!compress)
        return size;
    /* Chunks are first written empty, and again where two members meet. */
    uint64_t rewritten = (uint64_t)team->size * CHUNK_ROWS;
    size += size / 64;
    for (int id = 0; id < share->tables->count; id++) {
        uint64_t rows = share->tables->each[id].is_timeline ? (uint64_t)share->total_rows[id] : 0;
        size += (rewritten < rows ? rewritten : rows) * share->tables->each[id].row_size;
    }
    return size;
}
