#include "mpi/writer/file/h5.h"

#include <stdlib.h>
#include <string.h>

int sp_h5_quietly(int (*work)(void *context), void *context)
{
    int result;
    H5E_BEGIN_TRY
    {
        result = work(context);
    }
    H5E_END_TRY
    H5Eclear2(H5E_DEFAULT);
    return result;
}

/* The innermost entry has the cause. For a system call it is a long list that includes errno. */
static herr_t add_cause(unsigned depth, const H5E_error2_t *entry, void *context)
{
    static const char marker[] = "errno = ";
    struct sp_error *error = context;
    if (depth > 0 || !entry->desc)
        return 0;
    const char *number = strstr(entry->desc, marker);
    sp_fail(error, "%s: %s", error->text,
            number ? strerror((int)strtol(number + strlen(marker), NULL, 10)) : entry->desc);
    return 0;
}

int sp_h5_fail(struct sp_error *error, const char *what)
{
    sp_fail(error, "%s", what);
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, add_cause, error);
    return -1;
}

void sp_h5_release(hid_t object)
{
    if (object < 0)
        return;
    hid_t errors = H5Eget_num(H5E_DEFAULT) > 0 ? H5Eget_current_stack() : -1;
    H5Idec_ref(object);
    if (errors >= 0)
        H5Eset_current_stack(errors);
}

static hid_t unless_failed(hid_t object, bool failed)
{
    if (!failed)
        return object;
    sp_h5_release(object);
    return -1;
}

hid_t sp_h5_text_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    return unless_failed(type, H5Tset_size(type, H5T_VARIABLE) < 0 ||
                                   H5Tset_cset(type, H5T_CSET_UTF8) < 0);
}

static hid_t message_kind_type(void)
{
    static const char *const names[SP_MESSAGE_KINDS] = {"send", "receive", "collective", "put",
                                                        "get",  "read",    "write"};
    hid_t type = H5Tenum_create(H5T_NATIVE_INT32);
    bool failed = false;
    for (int32_t kind = 0; kind < SP_MESSAGE_KINDS && !failed; kind++)
        failed = H5Tenum_insert(type, names[kind], &kind) < 0;
    return unless_failed(type, failed);
}

hid_t sp_h5_row_type(const struct sp_table *table)
{
    const hid_t types[] = {[SP_INT32] = H5T_NATIVE_INT32,
                           [SP_INT64] = H5T_NATIVE_INT64,
                           [SP_FLOAT64] = H5T_NATIVE_DOUBLE,
                           [SP_TEXT] = sp_h5_text_type(),
                           [SP_KIND_OF_MESSAGE] = message_kind_type()};
    hid_t row = H5Tcreate(H5T_COMPOUND, table->row_size);
    bool failed = false;
    for (const struct sp_column *column = table->columns; column->name && !failed; column++)
        failed = H5Tinsert(row, column->name, column->offset, types[column->type]) < 0;
    sp_h5_release(types[SP_TEXT]);
    sp_h5_release(types[SP_KIND_OF_MESSAGE]);
    return unless_failed(row, failed);
}

hid_t sp_h5_space(int64_t rows)
{
    return H5Screate_simple(1, &(hsize_t){(hsize_t)rows}, NULL);
}

hid_t sp_h5_slice(int64_t rows, struct sp_span selected)
{
    hid_t space = sp_h5_space(rows);
    hsize_t first = (hsize_t)selected.first;
    hsize_t count = (hsize_t)selected.count;
    herr_t status = count ? H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &count, NULL)
                          : H5Sselect_none(space);
    return unless_failed(space, status < 0);
}

hid_t sp_h5_access(void)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* Groups in the 1.8 format are a fraction of the size, and every rank has one. */
    bool failed = H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110) < 0;
    /* HDF5_DRIVER and HDF5_VOL_CONNECTOR change the defaults, for the application's own files. */
    failed |= H5Pset_fapl_sec2(access) < 0;
#if H5_VERSION_GE(1, 12, 0)
    failed |= H5Pset_vol(access, H5VL_NATIVE, NULL) < 0;
#endif
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
    failed |= H5Pset_file_locking(access, false, true) < 0;
#endif
    return unless_failed(access, failed);
}

hid_t sp_h5_open(const char *path, unsigned mode)
{
    hid_t access = sp_h5_access();
    hid_t file = H5Fopen(path, mode, access);
    sp_h5_release(access);
    return file;
}

int sp_h5_read(hid_t dataset, hid_t type, struct sp_span span, void *rows)
{
    hid_t memory = sp_h5_space(span.count);
    hid_t slice = sp_h5_slice(sp_h5_row_count(dataset), span);
    herr_t status = H5Dread(dataset, type, memory, slice, H5P_DEFAULT, rows);
    sp_h5_release(slice);
    sp_h5_release(memory);
    return status < 0 ? -1 : 0;
}

int64_t sp_h5_row_count(hid_t dataset)
{
    hid_t space = H5Dget_space(dataset);
    int64_t count = H5Sget_simple_extent_npoints(space);
    sp_h5_release(space);
    return count;
}
