"""What --memory costs, beside Scalene."""

import re
import sys

import h5py

from support.harness import BUILD

from .rig import HERE, Row, medians

SCRIPT, ROUNDS = HERE / "allocations.py", 12
OURS = ("scope-launch", "--memory", "--pin", "none", "-o", "allocations.h5", sys.executable)
SCALENE = (sys.executable, "-m", "scalene", "run", "--memory", "-o", "scalene.json")


def allocations(rig):
    def trial(*command, env=None):
        output = rig.run(*command, env=env)
        return float(re.search(r"^seconds (\S+)", output, re.MULTILINE)[1])

    ours, plain, scalene = medians(
        5,
        lambda: trial(*OURS, SCRIPT, ROUNDS),
        lambda: trial(sys.executable, SCRIPT, ROUNDS),
        lambda: trial(*SCALENE, SCRIPT, "---", ROUNDS, env={"PYTHONPATH": BUILD / "scalene"}),
    )
    with h5py.File(rig.folder / "allocations.h5") as h5:
        assert h5["memory"]["allocated_bytes"].sum() > ROUNDS * 100e6, "allocations are missing"
    name = "Allocation-heavy Python under --memory"
    yield Row(name, "s", ours, plain, "the same, unprofiled", 1.15)
    baseline = f"scalene run --memory, which takes {scalene / plain:.2f} times the plain run"
    yield Row("Those allocations, beside Scalene", "s", ours, scalene, baseline, 1)
