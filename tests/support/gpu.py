"""Two simulated GPUs: a libcuda.so.1 and a libnvidia-ml.so.1 of ours. See gpu/simulation.h."""

import sysconfig
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import h5py
import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, run

SOURCES = Path(__file__).with_suffix("")
HEADERS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/include"


def library(source, target, *flags):
    target.parent.mkdir(exist_ok=True)
    checks = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread"]
    shared = ["-shared", "-fPIC", f"-Wl,-soname,{target.name}"]
    run("cc", *checks, *shared, SOURCES / source, "-o", target, *flags)
    return target


@dataclass
class SimulatedGpus:
    folder: Path
    program: Path

    def environment(self, parts=("cuda", "nvml"), **extra):
        return {
            "LD_LIBRARY_PATH": ":".join(str(self.folder / part) for part in parts),
            "PYTHONPATH": f"{PYTHON_PACKAGE}:{SOURCES / 'frameworks'}",
            "PYTHONDONTWRITEBYTECODE": "1",
        } | extra

    def launch(self, scenario, *options, before=(), status=0, **environment):
        """Runs one of tests/gpu/programs/scenarios.c, into p.h5."""
        command = [*before, "scope-launch", "-o", "p.h5", *options, self.program, scenario]
        return run(*command, env=self.environment(**environment), status=status)

    def python(self, code, *before, **environment):
        Path("app.py").write_text("import scope_profiler as sp\n" + dedent(code))
        return run(*(before or [PYTHON]), "app.py", env=self.environment(**environment))


class Timed:
    """`ms` has each region's GPU total, and `calls` how many of its calls were timed."""

    def __init__(self, file="p.h5"):
        with h5py.File(file) as h5:
            self.tables = {name: h5[name][()] for name in h5 if isinstance(h5[name], h5py.Dataset)}
        names = self.tables["regions"]["name"][self.tables["paths"]["region"]]
        self.ms, self.calls = {}, {}
        for path, calls, total in self.tables["gpu_stats"][["path", "calls", "total_ns"]].tolist():
            name = names[path].decode()
            self.ms[name] = self.ms.get(name, 0) + total / 1e6
            self.calls[name] = self.calls.get(name, 0) + calls
        self.notes = sorted({text.decode() for text in self.tables["notes"]["text"]})

    def has_only_notes(self, *words):
        assert len(self.notes) == len(words), self.notes
        return all(any(word in note for note in self.notes) for word in words)

    def events_match(self):
        """Whether each GPU event is a call of the timeline, and they add up to the statistics."""
        calls = set(self.tables["events"][["path", "start_ns"]].tolist())
        events, stats = self.tables["gpu_events"], self.tables["gpu_stats"]
        return set(events[["path", "start_ns"]].tolist()) <= calls and (
            (len(events), events["gpu_ns"].sum()) == (stats["calls"].sum(), stats["total_ns"].sum())
        )


@pytest.fixture(scope="session")
def gpus(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("gpus")
    driver = library("cuda.c", folder / "cuda/libcuda.so.1")
    library("nvml.c", folder / "nvml/libnvidia-ml.so.1")
    library("injection.c", folder / "injection.so", "-isystem", HEADERS)
    return SimulatedGpus(folder, build("gpu/programs/scenarios.c", driver))
