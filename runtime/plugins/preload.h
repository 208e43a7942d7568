/* The library that scope-launch preloads, as a plugin for runs that ask for MPI calls themselves.
 */
#ifndef SP_PLUGINS_PRELOAD_H
#define SP_PLUGINS_PRELOAD_H

struct sp_preload_plugin {
    /* Has the program's MPI calls recorded from now on, or from its MPI_Init(). Not thread-safe. */
    void (*attach)(void);
};

#endif
