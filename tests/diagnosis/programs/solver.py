"""A solver in which rank 2 does argv[1] times the work in precond. Imports take unequal times."""

import os
import sys
import time

import scope_profiler as sp

time.sleep(0.3 * (os.environ["OMPI_COMM_WORLD_RANK"] == "1"))

from mpi4py import MPI  # noqa: E402

comm = MPI.COMM_WORLD
time.sleep(0.3 * (comm.rank == 3))


def solve():
    for _ in range(16):
        with sp.region("matvec"):
            time.sleep(0.01)
        with sp.region("precond"):
            time.sleep(0.01 * (float(sys.argv[1]) if comm.rank == 2 else 1))
        with sp.region("allreduce"):
            comm.allreduce(1.0)


if sp.is_active():
    solve()
else:
    with sp.session():
        solve()
