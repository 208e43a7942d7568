#include "mpi/writer/file/index_tables.h"

#include <stdio.h>
#include <string.h>

#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/metadata.h"

static hid_t creation_properties(hid_t class)
{
    hid_t creation = H5Pcreate(class);
    H5Pset_obj_track_times(creation, false);
    return creation;
}

static int write_table(hid_t file, const struct sp_table *table, const void *rows, size_t count)
{
    hid_t type = sp_h5_row_type(table);
    hid_t packed = H5Tcopy(type);
    hid_t space = sp_h5_space((int64_t)count);
    hid_t creation = creation_properties(H5P_DATASET_CREATE);
    hid_t dataset = H5Tpack(packed) < 0 ? -1
                                        : H5Dcreate2(file, table->name, packed, space, H5P_DEFAULT,
                                                     creation, H5P_DEFAULT);
    bool failed = dataset < 0 ||
                  (count > 0 && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows) < 0);
    if (failed)
        sp_h5_release(dataset);
    else
        failed = H5Dclose(dataset) < 0;
    sp_h5_release(creation);
    sp_h5_release(space);
    sp_h5_release(packed);
    sp_h5_release(type);
    return failed ? -1 : 0;
}

/* Of a profile with minimal metadata. Each folder is known by a number, so that files of one name
 * stay apart. */
struct aliases {
    struct sp_intern folders, texts;
    bool failed;
};

static void put_path(struct sp_buffer *out, struct aliases *aliases, const char *path, size_t size)
{
    const char *name = *path == '/' ? memrchr(path, '/', size) : path;
    if (name > path) {
        int32_t number = sp_intern_add(&aliases->folders, path, (size_t)(name - path));
        aliases->failed |= number < 0;
        sp_buffer_print(out, "folder#%d", number + 1);
    }
    sp_buffer_put(out, name, size - (size_t)(name - path));
}

/* `separators` divide a text that has several words. The result belongs to `aliases`. */
static const char *without_folders(struct aliases *aliases, const char *text,
                                   const char *separators)
{
    struct sp_buffer out = {0};
    while (*text) {
        size_t size = strspn(text, separators) ? 1 : strcspn(text, separators);
        put_path(&out, aliases, text, size);
        text += size;
    }
    int32_t number = sp_intern_add(&aliases->texts, sp_buffer_text(&out), out.size);
    aliases->failed |= number < 0 || out.failed;
    sp_buffer_clear(&out);
    return number < 0 ? "" : sp_intern_key(&aliases->texts, number, NULL);
}

static int write_without_folders(hid_t file, const struct sp_index *index, int id,
                                 struct aliases *aliases)
{
    const struct sp_table *table = &index->layouts->each[id];
    struct sp_buffer rows = {0};
    sp_buffer_put(&rows, sp_buffer_text(&index->tables[id]), index->tables[id].size);
    for (const struct sp_column *column = table->columns; column->name; column++) {
        bool is_path = strcmp(column->name, "file") == 0 || strcmp(column->name, "module") == 0;
        if (column->type != SP_TEXT || (!is_path && id != SP_TABLE_NOTES))
            continue;
        for (size_t at = column->offset; at < rows.size; at += table->row_size) {
            const char **text = (const char **)(rows.data + at);
            *text = without_folders(aliases, *text, is_path ? "" : " '(");
        }
    }
    int result = rows.failed || aliases->failed
                     ? -1
                     : write_table(file, table, rows.data, sp_index_count(index, id));
    sp_buffer_clear(&rows);
    return result;
}

/* What the views of one shared table have in common. */
struct source {
    const char *name;
    hid_t type;
    int64_t total_rows;
};

/* The source file "." is the file itself, under whatever name. */
static int write_view(hid_t group, const struct source *source, struct sp_span rows)
{
    char path[64];
    snprintf(path, sizeof path, "/%s", source->name);
    hid_t space = sp_h5_space(rows.count);
    hid_t slice = sp_h5_slice(source->total_rows, rows);
    hid_t creation = creation_properties(H5P_DATASET_CREATE);
    hid_t view = rows.count > 0 && H5Pset_virtual(creation, space, ".", path, slice) < 0
                     ? -1
                     : H5Dcreate2(group, source->name, source->type, space, H5P_DEFAULT, creation,
                                  H5P_DEFAULT);
    sp_h5_release(view);
    sp_h5_release(creation);
    sp_h5_release(slice);
    sp_h5_release(space);
    return view < 0 ? -1 : 0;
}

static int write_rank_views(hid_t ranks, hid_t creation, size_t rank, const struct sp_rank_row *row,
                            const struct source *sources)
{
    char name[24];
    snprintf(name, sizeof name, "%zu", rank);
    hid_t group = H5Gcreate2(ranks, name, H5P_DEFAULT, creation, H5P_DEFAULT);
    int result = group < 0 ? -1 : 0;
    for (int id = 0; result == 0 && id < SP_VIEWED_TABLES; id++)
        result = write_view(group, &sources[id], row->rows[id]);
    sp_h5_release(group);
    return result;
}

static int write_views(hid_t file, const struct sp_index *index)
{
    const struct sp_rank_row *rows = sp_index_rows(index, SP_TABLE_RANK_INFO);
    size_t count = sp_index_count(index, SP_TABLE_RANK_INFO);
    struct source sources[SP_VIEWED_TABLES];
    for (int id = 0; id < SP_VIEWED_TABLES; id++) {
        struct sp_span last = rows[count - 1].rows[id];
        sources[id] = (struct source){sp_tables[id].name, sp_h5_row_type(&sp_tables[id]),
                                      last.first + last.count};
    }
    hid_t creation = creation_properties(H5P_GROUP_CREATE);
    hid_t ranks = H5Gcreate2(file, "ranks", H5P_DEFAULT, creation, H5P_DEFAULT);
    int result = ranks < 0 ? -1 : 0;
    for (size_t rank = 0; result == 0 && rank < count; rank++)
        result = write_rank_views(ranks, creation, rank, &rows[rank], sources);
    sp_h5_release(ranks);
    sp_h5_release(creation);
    for (int id = 0; id < SP_VIEWED_TABLES; id++)
        sp_h5_release(sources[id].type);
    return result;
}

static int write_content(hid_t file, const struct sp_index *index,
                         const struct sp_write_request *request)
{
    struct aliases aliases = {0};
    int result = 0;
    for (int id = 0; result == 0 && id < index->layouts->count; id++) {
        const struct sp_table *table = &index->layouts->each[id];
        if (id != SP_TABLE_PROPERTIES && !sp_table_is_shared(table))
            result =
                request->folder->options.metadata_detail == SP_METADATA_MINIMAL
                    ? write_without_folders(file, index, id, &aliases)
                    : write_table(file, table, sp_index_rows(index, id), sp_index_count(index, id));
        if (result == 0 && table->description)
            result = sp_metadata_describe_table(file, table->description);
    }
    sp_intern_clear(&aliases.folders);
    sp_intern_clear(&aliases.texts);
    return result < 0 || write_views(file, index) < 0 ? -1
                                                      : sp_metadata_write(file, index, request);
}

int sp_index_tables_write(const struct sp_draft *draft, const struct sp_index *index,
                          const struct sp_write_request *request, struct sp_error *error)
{
    if (sp_draft_extend(draft, sp_index_tables_size(index, &request->folder->options), error) < 0)
        return -1;
    hid_t file = sp_h5_open(draft->path, H5F_ACC_RDWR);
    int result = 0;
    if (file < 0 || write_content(file, index, request) < 0)
        result = sp_h5_fail(error, "writing the index failed");
    if (file >= 0 && H5Fclose(file) < 0 && result == 0)
        result = sp_h5_fail(error, "cannot close the file");
    return result < 0 ? -1 : sp_draft_trim(draft, error);
}

uint64_t sp_index_tables_size(const struct sp_index *index, const struct sp_options *options)
{
    /* A string has a reference and a header, and HDF5's heaps may stay half empty. */
    enum { HEADERS = 49152, PER_RANK = 4096, PER_TEXT = 64, ESCAPED = 4 };
    uint64_t size = HEADERS + PER_RANK * (uint64_t)sp_index_count(index, SP_TABLE_RANK_INFO) +
                    PER_TEXT * index->text_count + 2 * index->text_bytes;
    for (int id = 0; id < index->layouts->count; id++)
        size += index->tables[id].size;
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        char value[PATH_MAX];
        sp_options_get(options, option, value);
        size += strlen(value) * 2 * ESCAPED;
    }
    return size;
}
