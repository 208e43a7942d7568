/* Finds the functions that the preloaded wrappers stand in front of. Thread-safe. */
#ifndef SP_MPI_RESOLVE_H
#define SP_MPI_RESOLVE_H

/* The result for someone who found a wrapper by its name in a process that has no MPI. */
enum { SP_NO_MPI = 1 };

/* Returns the next definition of `name`, also in a library that was loaded privately, as mpi4py
 * loads MPI, or NULL. The library stays loaded. */
void *sp_mpi_resolve(const char *name);

/* For when we were not preloaded: MPI may then have been loaded before us. */
void sp_mpi_resolve_everywhere(void);

#endif
