#!/bin/bash
# Runs a program on 1, 2, 4, ... ranks, and last on all that the job has.
#
#   sbatch --export=ALL,SCOPE_PROFILER_GROUP=OS -N 2 -n 16 scaling.sbatch ./app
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

all_nodes=${SLURM_JOB_NUM_NODES:-1}
all_ranks=${SLURM_NTASKS:-$all_nodes}
counts=()
for ((ranks = 1; ranks < all_ranks; ranks *= 2)); do counts+=("$ranks"); done

# With this variable srun would ignore --ntasks. The ranks keep the binding that it implies.
if [[ ${SLURM_NTASKS_PER_GPU-} ]]; then
    export SLURM_GPU_BIND=${SLURM_GPU_BIND:-single:$SLURM_NTASKS_PER_GPU}
    unset SLURM_NTASKS_PER_GPU
fi
all_gpus=${SLURM_GPUS-} # a number, or TYPE:NUMBER

for ranks in "${counts[@]}" "$all_ranks"; do
    # Each run fills its nodes as the largest does.
    nodes=$(((ranks * all_nodes + all_ranks - 1) / all_ranks))
    if [[ $all_gpus ]]; then
        count=${all_gpus##*:}
        SLURM_GPUS=${all_gpus%"$count"}$(((ranks * count + all_ranks - 1) / all_ranks))
    fi
    scope_run --name "n$ranks" --nodes="$nodes" --ntasks="$ranks" -- "$@"
done
exit "$scope_status"
