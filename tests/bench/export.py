"""The memory of the exports that hold every call."""

import shutil
import sys

from .profiles import events_profile
from .rig import Row

KINDS = ("chrome-trace", "speedscope", "otf2", "json", "csv")
FEW, MANY = 2_000_000, 8_000_000

_PEAK = (
    "import resource, subprocess, sys; "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print('KiB', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def export_memory(rig):
    def mebibytes(kind, events):
        command = "scope-profiler", "export", kind, events_profile(rig.folder, events)
        peak = rig.numbers(sys.executable, "-c", _PEAK, *command, "-o", "exported", "-r", "0-7")
        shutil.rmtree(rig.folder / "exported")
        return peak["KiB"] / 1024

    for kind in KINDS:
        peaks = mebibytes(kind, MANY), mebibytes(kind, FEW)
        name = f"Memory of export {kind}, 8 M events"
        yield Row(name, "MiB", *peaks, "the same export of 2 M events", factor=1.25)
