/* This process's place in a parallel job, as its launcher's variables tell it. Needs no MPI.
 * Thread-safe, unless the environment changes meanwhile. */
#ifndef SP_BASE_JOB_H
#define SP_BASE_JOB_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"

struct sp_job {
    int rank, size;
    int local_rank, local_size; /* on this node */
    bool has_launcher;          /* srun, mpirun or the like; else this is a job of one process */
    char key[64];               /* the same on all ranks, another in every job; fit for a path */
};

void sp_job_detect(struct sp_job *job);

enum sp_starter { SP_STARTER_NONE, SP_STARTER_OPEN_MPI, SP_STARTER_HYDRA, SP_STARTER_SLURM };

/* The launcher whose variables tell this process's place in the job. */
enum sp_starter sp_job_starter(void);

/* Returns entry `node` of a Slurm task list such as "3,1" or "2(x4),1", or -1. */
int sp_job_tasks_on_node(const char *list, int node);

/* Turns an --output value into an absolute path, expanding %j, %s, %x and %%. An empty pattern
 * gives the launcher's default. */
int sp_job_expand_output(const char *pattern, char path[PATH_MAX], struct sp_error *error);

#endif
