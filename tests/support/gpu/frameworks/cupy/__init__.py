"""A stand-in for CuPy. It has the names that the profiler uses, on the simulated GPUs."""

from . import cuda

__all__ = ["cuda"]
