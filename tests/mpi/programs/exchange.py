"""exchange.c with mpi4py. With "early" or "late", it imports mpi4py before or inside a session."""

import sys
from array import array


def exchange():
    from mpi4py import MPI

    world, rank = MPI.COMM_WORLD, MPI.COMM_WORLD.rank
    values, inbox, outbox = array("d", [0] * 195), array("i", [0] * 100), array("i", [rank] * 100)
    half = world.Split(rank % 2, -rank)
    half.Set_name("half")
    vector = MPI.DOUBLE.Create_vector(3, 2, 5).Commit()

    if rank >= 2:
        half.Send([values, 2, vector], 1, 7)
    else:
        half.Recv([values, 4, vector])

    receive = world.Irecv(inbox, tag=3)
    send = world.Isend([outbox, 10 * (rank + 1), MPI.INT], (rank + 1) % 4, 3)
    MPI.Request.Waitall([receive, send])

    left = rank - 1 if rank > 0 else MPI.PROC_NULL
    right = rank + 1 if rank < 3 else MPI.PROC_NULL
    world.Sendrecv(b"hello", left, 9, bytearray(8), right, 9)

    half.Allgather(MPI.IN_PLACE, [values, 1, vector])
    half.Bcast([inbox, 3, MPI.INT], 0)
    values[0] = inbox[0]
    world.Allreduce(MPI.IN_PLACE, [values, 6, MPI.DOUBLE])
    if rank == 0:
        print(int(values[0]))
    vector.Free()
    half.Free()


if sys.argv[1:]:
    import scope_profiler as sp

    if sys.argv[1] == "early":
        from mpi4py import MPI

        MPI.COMM_WORLD.Barrier()
    with sp.session(file_path="session.h5", profile_mpi_calls=True, verbose=False):
        exchange()
else:
    exchange()
