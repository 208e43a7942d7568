#!/bin/bash
# Profiles each task of a job array.
#
#   sbatch --export=ALL,SCOPE_PROFILER_GROUP=OS --array=0-9 array.sbatch python app.py
#
# Flags given to sbatch override the lines below. The signal goes to this script alone, which then
# saves the profile so far.
#SBATCH --array=0-3
#SBATCH --nodes=1
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@60

# This defines scope_run, which is `srun scope-launch`, with scope-merge if the job is cut short.
# Options for srun go before its "--".
PATH=$PATH:'@bindir@'
source scope-job.sh || exit

# Load modules and set SCOPE_PROFILER_* variables here.

# The program finds its index in SLURM_ARRAY_TASK_ID. To pass that as an argument, add it here.
scope_run -- "$@"
