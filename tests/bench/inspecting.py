"""The time that `scope-profiler inspect` takes on large profiles."""

import time

from .profiles import events_profile, ranks_profile
from .rig import Row, medians


def inspect(rig):
    def timed(file, culprit):
        def seconds():
            start = time.perf_counter()
            shown = rig.run("scope-profiler", "inspect", file)
            elapsed = time.perf_counter() - start
            assert culprit in shown and "Regions over ranks" in shown, shown
            return elapsed

        return seconds

    small = timed(events_profile(rig.folder, 1000), "kernel")
    long = timed(events_profile(rig.folder), "Imbalance: rank 5 ")
    wide = timed(ranks_profile(rig.folder), "Imbalance: ranks 0,1000,")
    small, long, wide = medians(5, small, long, wide)
    baseline = small, "inspect on 1,000 events; each from the command's start to its end"
    yield Row("inspect, 100 M events", "s", long, *baseline, factor=1.5)
    yield Row("inspect, 16,384 ranks x 200 paths", "s", wide, *baseline, allowance=3)
