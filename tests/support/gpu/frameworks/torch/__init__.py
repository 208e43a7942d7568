"""A stand-in for PyTorch. It has the names that the profiler uses, on the simulated GPUs."""

from . import _C, cuda

__all__ = ["_C", "cuda"]
