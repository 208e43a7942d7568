/* The time that a rank runs on after MPI_Finalize, which its written profile lacks. Not
 * thread-safe; uses no heap. */
#ifndef SP_LIFE_AFTERMATH_H
#define SP_LIFE_AFTERMATH_H

#include <stdbool.h>
#include <stdint.h>

/* Call it just before the MPI library's own MPI_Finalize. */
void sp_aftermath_expect(void);

/* Whether it is by now worth a second write, which is serial. `start_ns` is the process's start on
 * the monotonic clock. */
bool sp_aftermath_is_long(int64_t start_ns);

#endif
