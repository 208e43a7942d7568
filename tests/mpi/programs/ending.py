"""Rank 1 waits for a message that rank 0 sends, in a region, from a callback of MPI_COMM_SELF."""

import os

from mpi4py import MPI

import scope_profiler as sp


def say_farewell(*_):
    with sp.region("farewell"):
        MPI.COMM_WORLD.Send(b"", dest=1)


if MPI.COMM_WORLD.rank == 0:
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=say_farewell), "anything")
else:
    MPI.COMM_WORLD.Recv(bytearray(), source=0)
MPI.Finalize()
os.write(1, b"done\n")
