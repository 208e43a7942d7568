/* What the library offers to our own preload, MPI wrappers and Python extension, beyond its public
 * header. It exports none of it by name: sp_internal() returns one table. Not installed. */
#ifndef SP_INTERNAL_TABLE_H
#define SP_INTERNAL_TABLE_H

#include "runtime/bindings.h"
#include "runtime/concurrency.h"
#include "runtime/control.h"
#include "runtime/hooks.h"
#include "runtime/modules/gpu/binding.h"
#include "runtime/modules/sampling/altstack.h"
#include "runtime/mpi_calls.h"
#include "runtime/own_work.h"
#include "runtime/tracing.h"

/* Each is declared, with the prefix sp_, in one of those headers. */
// clang-format off
#define SP_INTERNAL_FUNCTIONS(X)                                                                   \
    X(run_open) X(run_write) X(run_close) X(run_output) X(run_begin) X(run_end)                    \
    X(run_address) X(run_join) X(is_launched)                                                      \
                                                                                                   \
    X(run_track) X(thread_note) X(task_create) X(task_destroy) X(task_switch) X(task_is_busy)      \
    X(task_settle) X(task_measure) X(task_stop_measuring) X(task_has_record) X(task_name)          \
    X(task_finish) X(task_seen) X(call_begin) X(call_end)                                          \
                                                                                                   \
    X(gpu_bind) X(gpu_use_timer)                                                                   \
                                                                                                   \
    X(hook_mpi_starting) X(hook_mpi_started) X(hook_mpi_finalizing) X(hook_mpi_finalized)          \
    X(hook_wants_mpi_calls) X(hook_mpi_calls_lost) X(hook_create_thread) X(hook_exiting)           \
    X(hook_executing) X(hook_mpi_controlled) X(hook_sigaltstack) X(hook_spawning) X(hook_sigaction)                    \
                                                                                                   \
    X(own_work_begin) X(own_work_end) X(wrapped_region) X(mpi_call_begin) X(mpi_call_end)          \
    X(file_call_begin) X(file_call_end) X(openmp_call_begin) X(openmp_call_end)                    \
    X(nccl_call_begin) X(nccl_call_end) X(mpi_call_add) X(mpi_call_complete) X(mpi_call_post)      \
    X(mpi_call_post_send) X(mpi_revoke_send) X(mpi_note) X(hook_mpi_used_without_init)             \
                                                                                                   \
    X(run_channel) X(run_record_calls) X(run_journals) X(set_opt_in_tags) X(region_retag)          \
    X(set_paused) X(run_count_calls) X(annotate) X(annotate_call) X(run_keep_source)               \
                                                                                                   \
    X(region_traced) X(traced_now) X(traced_end_since) X(run_would_record) X(run_count_line)       \
    X(run_report)
// clang-format on

struct sp_library {
    /* These two keep their places in every release: they are all that another build may use, and
     * Python without an extension calls the first through ctypes. */
    __typeof__(sp_launcher_report) *launcher_report;
    const char *build_id;

    int (*error_stream)(void);
#define SP_INTERNAL_FIELD(name) __typeof__(sp_##name) *(name);
    SP_INTERNAL_FUNCTIONS(SP_INTERNAL_FIELD)
};

#endif
