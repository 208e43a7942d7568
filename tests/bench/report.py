"""The HTML report of the largest profiles: its time, its memory and its size."""

import time

from support.harness import PYTHON

from .profiles import events_profile, ranks_profile
from .rig import Row, medians

# Runs a command, and prints its peak memory.
_MEASURED = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _report(rig, profile):
    """Seconds, MiB of memory and MB of page."""
    rounds = []

    def seconds():
        start = time.perf_counter()
        output = rig.run(PYTHON, "-c", _MEASURED, "scope-profiler", "report", profile)
        rounds.append(int(output.split()[-1]) / 1024)
        return time.perf_counter() - start

    (elapsed,) = medians(3, seconds)
    return elapsed, max(rounds), (rig.folder / "report.html").stat().st_size / 1e6


def html_report(rig):
    small = _report(rig, events_profile(rig.folder, 1000))
    large = {
        "100 million events": events_profile(rig.folder),
        "16,384 ranks": ranks_profile(rig.folder),
    }
    limits = ("time", "s", 30), ("memory", "MiB", 1024), ("size", "MB", 15)
    for name, profile in large.items():
        for (what, unit, limit), ours, base in zip(
            limits, _report(rig, profile), small, strict=True
        ):
            baseline = "the report of 1,000 events"
            yield Row(f"Report of {name}: {what}", unit, ours, base, baseline, allowance=limit)
