#!/bin/bash
# Runs a program once for each counter group.
#
#   sbatch --export=ALL,SCOPE_PROFILER_GROUP=FLOPS_DP+CACHE+OS -N 2 -n 8 sweep.sbatch ./app
#
# Flags given to sbatch override the lines below. The signal goes to this script alone, which then
# saves the profile so far.
#SBATCH --nodes=2
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@60

# This defines scope_run, which is `srun scope-launch`, with scope-merge if the job is cut short.
# Options for srun go before its "--".
PATH=$PATH:'@bindir@'
source scope-job.sh || exit

# Load modules and set SCOPE_PROFILER_* variables here.

mapfile -t groups < <(scope_groups)
((${#groups[@]})) || groups=(FLOPS_DP CACHE BRANCH OS)

for group in "${groups[@]}"; do
    scope_run --name "$group" --group "$group" -- "$@"
done
exit "$scope_status"
