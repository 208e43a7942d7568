"""The cost of a region with --gpu, on a real GPU."""

import os
import statistics
from pathlib import Path

from support.harness import PYTHON

from .rig import PROGRAMS, Row

HAS_GPU = any(Path("/dev").glob("nvidia[0-9]*"))
TORCH_PYTHON = os.environ.get("SP_TEST_TORCH_PYTHON", PYTHON)


def gpu_region(rig):
    if not HAS_GPU:
        print("Python region, --gpu: skipped, since this machine has no NVIDIA GPU")
        return
    runs = [rig.numbers(TORCH_PYTHON, PROGRAMS / "gpu_torch.py") for _ in range(5)]
    yield Row(
        "Python region, --gpu",
        "us",
        *(statistics.median(run[name] for run in runs) for name in ("ours_us", "torch_us")),
        "two torch.cuda.Event and their elapsed_time()",
        factor=1,
    )
