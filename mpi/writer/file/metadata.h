/* The attributes of the root group and of /metadata. */
#ifndef SP_WRITER_METADATA_H
#define SP_WRITER_METADATA_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/file/h5.h"
#include "mpi/writer/request.h"

/* On failure the cause is HDF5's last error. */
int sp_metadata_write(hid_t file, const struct sp_index *index,
                      const struct sp_write_request *request);

/* The value of the attribute run_kind. */
const char *sp_run_kind_name(enum sp_run_kind kind);

/* Gives a module's table the attributes by which a reader can use it, if it has rows. */
int sp_metadata_describe_table(hid_t file, const struct sp_table_description *table);

#endif
