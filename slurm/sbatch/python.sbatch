#!/bin/bash
# Profiles a Python program without MPI, with its threads and worker processes.
#
#   sbatch --export=ALL,SCOPE_PROFILER_GROUP=OS -c 8 python.sbatch python app.py
#
# Flags given to sbatch override the lines below. The signal goes to this script alone, which then
# saves the profile so far.
#SBATCH --nodes=1
#SBATCH --cpus-per-task=1
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@60

# This defines scope_run, which is `srun scope-launch`, with scope-merge if the job is cut short.
# Options for srun go before its "--".
PATH=$PATH:'@bindir@'
source scope-job.sh || exit

# Load modules and set SCOPE_PROFILER_* variables here.

# Buffered output would be lost if the job is killed.
export PYTHONUNBUFFERED=${PYTHONUNBUFFERED-1}

scope_run -- "$@"
