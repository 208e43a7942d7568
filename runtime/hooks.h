/* What the preloaded wrappers tell the runtime. Not installed. All keep errno. */
#ifndef SP_HOOKS_H
#define SP_HOOKS_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

#include "runtime/base/compiler.h"

/* Before MPI_Init(), and after it has succeeded. sp_hook_mpi_started() is collective over the ranks
 * that are profiled, and waits a moment for the others. */
SP_PRIVATE void sp_hook_mpi_starting(void);
SP_PRIVATE void sp_hook_mpi_started(void);

/* Around MPI_Finalize(). If all ranks are profiled, they write the file in between. */
SP_PRIVATE void sp_hook_mpi_finalizing(void);
SP_PRIVATE void sp_hook_mpi_finalized(void);

/* Whether a run of this process records MPI calls. */
SP_PRIVATE bool sp_hook_wants_mpi_calls(void);

/* Warns that MPI calls cannot be recorded, and puts the cause in the profiles of the runs that want
 * them. Only the first cause counts. */
SP_PRIVATE void sp_hook_mpi_calls_lost(const char *cause);

/* At a call of MPI in a process that has not called MPI_Init(). */
SP_PRIVATE void sp_hook_mpi_used_without_init(void);

/* When MPI_Pcontrol() disables profiling or enables it again. */
SP_PRIVATE void sp_hook_mpi_controlled(bool is_disabled);

/* In place of pthread_create(), which is `create`. */
SP_PRIVATE int sp_hook_create_thread(__typeof__(pthread_create) *create, pthread_t *thread,
                                     const pthread_attr_t *attributes,
                                     void *(*routine)(void *argument), void *argument);

/* Before _exit(), which may be called from a signal handler or the child of a vfork(). */
SP_PRIVATE void sp_hook_exiting(int status);

/* Before an exec, which may come from a signal handler or the child of a vfork().
 * `command` is searched for as by execvp(). */
SP_PRIVATE void sp_hook_executing(const char *command, char *const *variables);

/* Before posix_spawn(). */
SP_PRIVATE void sp_hook_spawning(const char *command, char *const *variables);

/* Before sigaction(), and signal-safe. Returns whether it has done the work instead. */
SP_PRIVATE bool sp_hook_sigaction(int number, const struct sigaction *action,
                                  struct sigaction *old);

#endif
