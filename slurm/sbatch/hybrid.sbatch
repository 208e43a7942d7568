#!/bin/bash
# Profiles a program that uses MPI and OpenMP, with a thread for each CPU of a rank.
#
#   sbatch --export=ALL,SCOPE_PROFILER_GROUP=FLOPS_DP -N 2 -n 4 -c 8 hybrid.sbatch ./app
#
# Flags given to sbatch override the lines below. The signal goes to this script alone, which then
# saves the profile so far.
#SBATCH --nodes=2
#SBATCH --cpus-per-task=2
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@60

# This defines scope_run, which is `srun scope-launch`, with scope-merge if the job is cut short.
# Options for srun go before its "--".
PATH=$PATH:'@bindir@'
source scope-job.sh || exit

# Load modules and set SCOPE_PROFILER_* variables here.

export OMP_NUM_THREADS=${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-1}}

scope_run -- "$@"
