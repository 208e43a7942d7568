"""What --sample costs, beside Scalene."""

import re
import sys
import time

from support.harness import BUILD

from .rig import HERE, Row, medians

SCRIPT = HERE / "sampled.py"
SCALENE = ("-m", "scalene", "run", "--cpu-only", "-o", "scalene.json")


def sampling(rig):
    wall_times = {}

    def trial(name, *command):
        def seconds():
            start = time.perf_counter()
            # All three have Scalene's numpy.
            env = {"PYTHONPATH": BUILD / "scalene", "OPENBLAS_NUM_THREADS": 1}
            output = rig.run(*command, SCRIPT, env=env)
            wall_times.setdefault(name, []).append(time.perf_counter() - start)
            return float(re.search(r"^seconds (\S+)", output, re.MULTILINE)[1])

        return seconds

    ours, plain, scalene = medians(
        11,
        trial(
            "ours", "scope-launch", "--sample", "--pin", "none", "-o", "sampled.h5", sys.executable
        ),
        trial("plain", sys.executable),
        trial("scalene", sys.executable, *SCALENE),
    )
    whole = {name: sorted(times[1:])[len(times[1:]) // 2] for name, times in wall_times.items()}
    yield Row("Python and numpy under --sample", "s", ours, plain, "the same, unprofiled", 1.02)
    baseline = f"scalene run --cpu-only, which takes {scalene / plain:.3f} times the plain run"
    yield Row("The same, beside Scalene", "s", ours, scalene, baseline, 1)
    baseline = f"Scalene from start to end; the plain process takes {whole['plain']:.2f} s"
    yield Row(
        "The same, with start-up and write", "s", whole["ours"], whole["scalene"], baseline, 1
    )
