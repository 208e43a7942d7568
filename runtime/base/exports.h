/* Redirects the look-ups of a function, by rewriting the symbol table of the library that has it.
 * That reaches what imports.h and a preload do not: libraries that are loaded later, those opened
 * with RTLD_DEEPBIND, and dlsym() on a library's handle. Not thread-safe, though other threads may
 * be looking it up. */
#ifndef SP_BASE_EXPORTS_H
#define SP_BASE_EXPORTS_H

/* From now on, each name of `function` gives `replacement`, which must stay loaded. Calls that are
 * bound already do not change. */
void sp_exports_replace(const void *function, const void *replacement);

#endif
