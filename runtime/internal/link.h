/* How the preload, the MPI wrappers and the Python extension reach the library's table. Each links
 * its own copy of this, so a call is one indirect jump: sp_library.run_begin(run, region).
 *
 * The loader gives a process one libscope_profiler.so, which may be another installation's: the
 * one that the program was linked with, or that scope-launch brought. */
#ifndef SP_INTERNAL_LINK_H
#define SP_INTERNAL_LINK_H

#include "runtime/internal/table.h"

extern SP_PRIVATE struct sp_library sp_library;

/* Fills sp_library, or returns false if the library is of another build; then none of it may be
 * used. Thread-safe and signal-safe, and quick after the first time. */
bool sp_library_link(void);

/* After sp_library_link() has returned false, says which two files do not match, and what to do. */
void sp_library_explain(struct sp_error *cause);

/* Prints a warning once for the job. Where the other build allows, it goes into the profile too. */
void sp_library_report(const char *text);

static inline void sp_library_end_own_work(const struct sp_own_work *work)
{
    sp_library.own_work_end(work);
}

/* SP_OWN_WORK_SCOPE of own_work.h, for a part outside the library that has linked. */
#define SP_LINKED_OWN_WORK_SCOPE                                                                   \
    struct sp_own_work own_work __attribute__((cleanup(sp_library_end_own_work), unused)) =        \
        sp_library.own_work_begin()

#endif
