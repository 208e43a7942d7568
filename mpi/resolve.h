/* Finds the functions that the preloaded wrappers stand in front of. Thread-safe. */
#ifndef SP_MPI_RESOLVE_H
#define SP_MPI_RESOLVE_H

/* Returns the next definition of `name`, also in a library that was loaded privately, as mpi4py
 * loads MPI, or NULL. */
void *sp_mpi_resolve(const char *name);

#endif
