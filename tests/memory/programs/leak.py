"""Rank 2 leaks 200 MB into a global. With an argument it is then killed."""

import os
import signal
import sys

from mpi4py import MPI

history = []


def step():
    for _ in range(500):
        scratch = bytes(1000)  # @scratch
        if MPI.COMM_WORLD.rank == 2:
            history.append(scratch * 4)  # @leak


for _ in range(100):
    step()
    MPI.COMM_WORLD.Barrier()
if sys.argv[1:] and MPI.COMM_WORLD.rank == 2:
    os.kill(os.getpid(), signal.SIGKILL)
MPI.COMM_WORLD.Barrier()
