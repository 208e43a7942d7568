"""An mpi4py program whose rank N calls "solve" N + 1 times, with work for a simulated PMU."""

import ctypes

from mpi4py import MPI

import scope_profiler as sp

FLOPS, CYCLES, INSTRUCTIONS = 0x03, 0x76, 0xC0

count = getattr(ctypes.CDLL(None), "pmu_count", lambda event, number: None)
world = MPI.COMM_WORLD
for _ in range(world.rank + 1):
    with sp.region("solve"):
        for event, number in {FLOPS: 1000, CYCLES: 6000, INSTRUCTIONS: 4000}.items():
            count(event, ctypes.c_uint64(number))
total = world.allreduce(world.rank)
if world.rank == 0:
    print("total", total)
