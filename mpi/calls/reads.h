/* Works out how much of a read lies before the end of its file. The status cannot be trusted for
 * that: for collective reads, and through a view with gaps, MPI reports all that was asked for.
 * Local and thread-safe. Offsets count the view's elementary types, as in MPI. */
#ifndef SP_CALLS_READS_H
#define SP_CALLS_READS_H

#include <mpi.h>
#include <stdint.h>

/* In place of an offset. SP_IN_RANK_ORDER is at the shared pointer too. */
enum { SP_OWN_POINTER = -1, SP_SHARED_POINTER = -2, SP_IN_RANK_ORDER = -3 };

/* Before a read at SP_OWN_POINTER. The file may be MPI_FILE_NULL. */
void sp_file_locate(MPI_File file);

/* Once, after a read of `bytes` has begun or ended. Returns the most that it can bring. */
uint64_t sp_file_readable(MPI_File file, MPI_Offset at, uint64_t bytes);

/* These keep that result from the beginning of a split collective to its end. */
void sp_file_begin_split(MPI_File file, uint64_t readable);
uint64_t sp_file_end_split(MPI_File file);

/* After a write at SP_OWN_POINTER, and after MPI_File_seek(). */
void sp_file_advance(MPI_File file, uint64_t bytes);
void sp_file_seek(MPI_File file, MPI_Offset offset, int whence);

/* When the file is opened or closed, or gets another view or size. */
void sp_file_forget_view(MPI_File file);

#endif
