/* What the writer's HDF5 calls have in common. Not thread-safe, as HDF5 is not. */
#ifndef SP_WRITER_H5_H
#define SP_WRITER_H5_H

#include <hdf5.h>

#include "mpi/writer/tables.h"

/* Runs `work` with HDF5's error printing off, and then restores the application's setting. */
int sp_h5_quietly(int (*work)(void *context), void *context);

/* Sets the error to `what` with the cause that the last HDF5 call gave, and returns -1. */
int sp_h5_fail(struct sp_error *error, const char *what);

/* Closes any kind of object but a file. Accepts a failed one, and keeps HDF5's last error. */
void sp_h5_release(hid_t object);

/* The caller releases what these return. They pass a failure on, as a negative value. */
hid_t sp_h5_text_type(void);
hid_t sp_h5_row_type(const struct sp_table *table); /* as the rows are in memory */
hid_t sp_h5_space(int64_t rows);
hid_t sp_h5_slice(int64_t rows, struct sp_span selected);

/* Access to a plain file, whatever the environment chooses for the application's. It takes no lock,
 * since NFS and Lustre may refuse or hang on one. */
hid_t sp_h5_access(void);

/* Opens a file in this process alone. Close it with H5Fclose(). */
hid_t sp_h5_open(const char *path, unsigned mode);

/* Reads some rows of a table, converted to `type`. */
int sp_h5_read(hid_t dataset, hid_t type, struct sp_span span, void *rows);

/* Returns -1 if it cannot tell. */
int64_t sp_h5_row_count(hid_t dataset);

#endif
