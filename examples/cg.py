"""Solves Poisson's equation on the unit square by preconditioned conjugate gradients.

    mpirun -n 4 scope-launch python examples/cg.py [GRID_SIZE]

Each rank owns a band of the grid's rows. The program only names its regions; scope-launch
records them. In the summary, time in "allreduce" and "halo exchange" is mostly waiting for the
slowest rank.
"""

import sys

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

import scope_profiler as sp

Band = NDArray[np.float64]

TOLERANCE = 1e-8
comm = MPI.COMM_WORLD
above = comm.rank - 1 if comm.rank > 0 else MPI.PROC_NULL
below = comm.rank + 1 if comm.rank < comm.size - 1 else MPI.PROC_NULL


def neighbor_sum(padded: Band) -> Band:
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]


@sp.profile
def matvec(u: Band) -> Band:
    """The five-point Laplacian, with zero on the boundary."""
    padded = np.pad(u, 1)
    with sp.region("halo exchange"):
        comm.Sendrecv(padded[1], dest=above, recvbuf=padded[-1], source=below)
        comm.Sendrecv(padded[-2], dest=below, recvbuf=padded[0], source=above)
    with sp.region("stencil"):
        return 4 * u - neighbor_sum(padded)


@sp.profile
def precond(r: Band) -> Band:
    """Two Jacobi sweeps within the band, so with no communication."""
    return (r + neighbor_sum(np.pad(r / 4, 1))) / 4


@sp.profile
def dot(a: Band, b: Band) -> float:
    local = np.einsum("ij,ij", a, b)
    with sp.region("allreduce"):
        return float(comm.allreduce(local))


@sp.profile
def solve(b: Band, max_iterations: int) -> tuple[Band, int]:
    x, r = np.zeros_like(b), b.copy()
    p = z = precond(r)
    rz, goal = dot(r, z), TOLERANCE**2 * dot(b, b)
    iterations = 0
    while dot(r, r) > goal and iterations < max_iterations:
        q = matvec(p)
        alpha = rz / dot(p, q)
        with sp.region("update"):
            x += alpha * p
            r -= alpha * q
        z = precond(r)
        rz, previous = dot(r, z), rz
        with sp.region("update"):
            p = z + (rz / previous) * p
        iterations += 1
    return x, iterations


def main() -> None:
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 256
    if size < comm.size:
        sys.exit("the grid needs at least one row per rank")
    with sp.region("assemble"):
        points = np.arange(1, size + 1) / (size + 1)
        rows = np.array_split(points, comm.size)[comm.rank]
        b = np.exp(-40 * ((rows[:, None] - 0.3) ** 2 + (points - 0.6) ** 2)) / (size + 1) ** 2
    x, iterations = solve(b, max_iterations=10 * size)
    with sp.region("check"):
        r = b - matvec(x)
        residual = np.sqrt(dot(r, r) / dot(b, b))
    if comm.rank == 0:
        print(f"{size} x {size} grid: {iterations} iterations, relative residual {residual:.1e}")
    if not residual < 2 * TOLERANCE:
        sys.exit("the solver did not converge")


if __name__ == "__main__":
    main()
