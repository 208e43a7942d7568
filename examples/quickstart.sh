#!/bin/bash
# Sets everything up on Debian, then profiles the conjugate-gradient solver on four ranks.
set -euo pipefail
cd "$(dirname "$0")/.."
./setup.sh

# Open MPI refuses root, and more ranks than cores, unless it is told otherwise.
echo "== mpirun -n 4 scope-launch --group OS python3 examples/cg.py"
OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
    mpirun --oversubscribe -n 4 build/prefix/bin/scope-launch --group OS \
    /usr/bin/python3 examples/cg.py
