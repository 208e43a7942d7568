/* Hears of Python's calls: trace_monitor.c from CPython 3.12, and trace_hook.c before. */
#ifndef SP_PYTHON_TRACE_CALLS_H
#define SP_PYTHON_TRACE_CALLS_H

#include "python/extension/tracing.h"

/* Forgets the objects of an earlier Py_Initialize(). */
void sp_py_calls_start(void);

/* Has the interpreter report the calls of all threads, at least those that `filter` accepts. */
int sp_py_calls_subscribe(const struct sp_py_filter *filter);

/* Ends the reports, once no block traces. With `soon_again` it may put off the work. Returns a
 * sentence if calls were missed, or NULL. Raises nothing. */
const char *sp_py_calls_unsubscribe(bool soon_again);

#endif
