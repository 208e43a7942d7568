/* How the preload, the MPI wrappers and the Python extension reach the library's table. Each links
 * its own copy of this, so a call is one indirect jump: sp_inner.run_begin(run, region).
 *
 * The loader gives a process one libscope_profiler.so, which may be another installation's: the
 * one that the program was linked with, or that scope-launch brought. */
#ifndef SP_INNER_LINK_H
#define SP_INNER_LINK_H

#include "runtime/inner/table.h"

extern SP_INNER struct sp_inner sp_inner;

/* Fills sp_inner, or returns false if the library is of another build; then none of it may be used.
 * Thread-safe and signal-safe, and quick after the first time. */
bool sp_inner_link(void);

/* After it has returned false: says which two files do not match, and what to do. */
void sp_inner_explain(struct sp_error *cause);

/* Prints a warning once for the job. Where the other build allows, it goes into the profile too. */
void sp_inner_report(const char *text);

#endif
