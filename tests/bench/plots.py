"""The plots of a long run take the memory of a short one's."""

from support.harness import PYTHON

from .profiles import events_profile
from .report import _MEASURED
from .rig import Row


def plots(rig):
    def mebibytes(profile):
        command = "scope-profiler", "plot", "all", profile, "-o", "plots"
        return int(rig.run(PYTHON, "-c", _MEASURED, *command).split()[-1]) / 1024

    large, small = (mebibytes(events_profile(rig.folder, n)) for n in (100_000_000, 1000))
    yield Row("Memory of all plots, 100 million events", "MiB", large, small, "1,000 events", 2)
