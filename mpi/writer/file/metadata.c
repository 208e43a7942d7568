#include "mpi/writer/file/metadata.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "mpi/writer/text.h"
#include "runtime/base/install.h"
#include "runtime/run/child.h"

/* After a failure nothing more is added, so one look at `failed` at the end is enough. */
struct attributes {
    hid_t owner, scalar, text_type;
    bool failed;
};

static void add(struct attributes *attributes, const char *name, hid_t type, const void *value)
{
    if (attributes->failed)
        return;
    hid_t attribute =
        H5Acreate2(attributes->owner, name, type, attributes->scalar, H5P_DEFAULT, H5P_DEFAULT);
    attributes->failed = attribute < 0 || H5Awrite(attribute, type, value) < 0;
    sp_h5_release(attribute);
}

static void add_number(struct attributes *attributes, const char *name, int64_t value)
{
    add(attributes, name, H5T_NATIVE_INT64, &value);
}

static void add_text(struct attributes *attributes, const char *name, const char *value)
{
    struct sp_buffer valid = {0};
    sp_text_put_utf8(&valid, value);
    attributes->failed |= valid.failed;
    if (valid.size > 0)
        add(attributes, name, attributes->text_type, (const void *)&valid.data);
    sp_buffer_clear(&valid);
}

static int finish(const struct attributes *attributes)
{
    sp_h5_release(attributes->owner);
    sp_h5_release(attributes->text_type);
    sp_h5_release(attributes->scalar);
    return attributes->failed ? -1 : 0;
}

const char *sp_run_kind_name(enum sp_run_kind kind)
{
    return kind == SP_RUN_SESSION ? "session" : "launch";
}

static void add_times(struct attributes *attributes, const struct sp_index *index)
{
    time_t seconds = (time_t)(index->origin_ns / 1000000000);
    struct tm utc;
    char timestamp[40];
    add_number(attributes, "start_time_ns", index->origin_ns);
    if (gmtime_r(&seconds, &utc) && strftime(timestamp, sizeof timestamp, "%FT%TZ", &utc))
        add_text(attributes, "timestamp", timestamp);
    add_text(attributes, "clock_alignment", index->is_aligned ? "mpi" : "wall");
    if (index->wall_time_ns >= 0)
        add_number(attributes, "wall_time_ns", index->wall_time_ns);
}

static void add_event_cost(struct attributes *attributes, const struct sp_index *index)
{
    double cost_ns = sp_index_event_cost_ns(index);
    if (!isnan(cost_ns))
        add(attributes, "event_cost_ns", H5T_NATIVE_DOUBLE, &cost_ns);
}

static void add_versions(struct attributes *attributes, const struct sp_index *index,
                         const struct sp_write_request *request)
{
    const char *recorded = sp_index_property(index, "version");
    add_text(attributes, "scope_profiler_version", *recorded ? recorded : PACKAGE_VERSION);
    char version[40];
    snprintf(version, sizeof version, "%d.%d.%d", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
    add_text(attributes, "hdf5_version", version);
    add_text(attributes, "mpi_version",
             request->mpi_version ? request->mpi_version : sp_index_property(index, "mpi_version"));
}

static bool is_a_path(const struct sp_option *option, const char *value)
{
    return option->offset != offsetof(struct sp_options, label) && strchr(value, '/');
}

static void add_options(struct attributes *attributes, const struct sp_options *options)
{
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        char name[64];
        char value[PATH_MAX];
        snprintf(name, sizeof name, "option_%s", option->name);
        for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
            *dash = '_';
        sp_options_get(options, option, value);
        if (options->metadata_detail == SP_METADATA_FULL || !is_a_path(option, value))
            add_text(attributes, name, value);
    }
}

static bool is_ours(const char *variable)
{
    return strncmp(variable, "SCOPE_PROFILER_", strlen("SCOPE_PROFILER_")) == 0;
}

/* A journal has the user's id. One without a name stays a number, as in `ls -l`. */
static void add_user(struct attributes *attributes, const char *user)
{
    char program[PATH_MAX];
    char name[PATH_MAX];
    bool is_id = *user && !user[strspn(user, "0123456789")];
    bool has_name = is_id && sp_install_path(program, SP_INSTALL_PLUGINS, "user-name") == 0 &&
                    sp_child_run((char *[]){program, (char *)user, NULL}, is_ours, name) == 0;
    add_text(attributes, "user", has_name ? name : user);
}

static void add_run(struct attributes *attributes, const struct sp_index *index,
                    const struct sp_write_request *request)
{
    const struct sp_run_folder *folder = request->folder;
    static const char *const properties[] = {
        "command",      "working_directory", "job_id",  "step_id",   "job_name",        "kernel",
        "array_job_id", "array_task_id",     "modules", "cpu_model", "omp_num_threads", "clock"};
    for (size_t i = 0; i < sizeof properties / sizeof *properties; i++)
        add_text(attributes, properties[i], sp_index_property(index, properties[i]));
    add_user(attributes, sp_index_property(index, "user"));
    add_text(attributes, "label", folder->options.label);
    add_text(attributes, "run_id", folder->id);
    add_text(attributes, "job_key", folder->job_key);
    add_text(attributes, "run_kind", sp_run_kind_name(folder->kind));
    add_number(attributes, "mpi_size", folder->rank_count);
    if (index->node_count > 0)
        add_number(attributes, "num_nodes", index->node_count);
    add_number(attributes, "aggregation_mode",
               folder->options.aggregation_mode || request->archive_of);
    if (request->archive_of)
        add_text(attributes, "archive_of",
                 folder->options.metadata_detail == SP_METADATA_FULL
                     ? request->archive_of
                     : basename(request->archive_of));
}

int sp_metadata_write(hid_t file, const struct sp_index *index,
                      const struct sp_write_request *request)
{
    struct attributes attributes = {file, H5Screate(H5S_SCALAR), sp_h5_text_type(), false};
    add_text(&attributes, "format", SP_FORMAT_NAME);
    add_number(&attributes, "format_version", SP_FORMAT_VERSION);
    add_text(&attributes, "writer", request->is_merge ? "merge" : "collective");

    attributes.owner = H5Gcreate2(file, "metadata", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    add_run(&attributes, index, request);
    add_times(&attributes, index);
    add_event_cost(&attributes, index);
    add_versions(&attributes, index, request);
    add_options(&attributes, &request->folder->options);
    return finish(&attributes);
}

int sp_metadata_describe_table(hid_t file, const struct sp_table_description *table)
{
    static const char *const kinds[SP_TABLE_KINDS] = {"totals", "log", "series"};
    static const char *const meanings[SP_MEANINGS] = {"plain",           "lane,path", "instant",
                                                      "duration",        "string",    "frame",
                                                      "lane,path,stack", "region"};
    static const char *const folds[SP_FOLDS] = {"key", "sum", "min", "max", "mean"};
    struct sp_buffer its_meanings = {0};
    struct sp_buffer its_folds = {0};
    sp_buffer_print(&its_meanings, "rank");
    sp_buffer_print(&its_folds, "key");
    for (size_t i = 0; i < sp_table_width(table); i++) {
        const struct sp_column_description *column = &table->columns[i];
        sp_buffer_print(&its_meanings, ",%s", meanings[column->meaning]);
        sp_buffer_print(&its_folds, "%s,%s",
                        column->meaning == SP_SITE   ? ",key,key"
                        : column->meaning == SP_PATH ? ",key"
                                                     : "",
                        folds[column->fold]);
    }
    struct attributes attributes = {H5Dopen2(file, table->name, H5P_DEFAULT), H5Screate(H5S_SCALAR),
                                    sp_h5_text_type(), its_meanings.failed || its_folds.failed};
    if (sp_h5_row_count(attributes.owner) != 0) {
        add_text(&attributes, "module", table->module);
        add_text(&attributes, "kind", kinds[table->kind]);
        add_text(&attributes, "title", table->title);
        add_text(&attributes, "meanings", sp_buffer_text(&its_meanings));
        add_text(&attributes, "folds", sp_buffer_text(&its_folds));
    }
    sp_buffer_clear(&its_meanings);
    sp_buffer_clear(&its_folds);
    return finish(&attributes);
}
