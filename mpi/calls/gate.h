/* The names MPI_X and PMPI_X of every row of table.h, in the preloaded library. Each only jumps on,
 * to the application's MPI or, while the gate is open, to a wrapper. They know nothing of MPI's
 * types, so they serve any MPI. Thread-safe. */
#ifndef SP_CALLS_GATE_H
#define SP_CALLS_GATE_H

/* The result of a call that has found one of our names in a process without MPI. */
enum { SP_NO_MPI = 1 };

/* Where we were not preloaded: sends the MPI calls of the objects that are loaded to our names. */
void sp_gate_interpose(void);

/* Before MPI_Init(), whose own calls may come through the gate. */
void sp_gate_expect_init(void);

/* Opens the gate if MPI is running. If that is not the MPI of this build, the runtime is told. */
void sp_gate_open(void);

/* Closes the gate for good, before MPI_Finalize(). */
void sp_gate_close(void);

#endif
