"""What every measure uses: the installation, repetition, and a row of the table."""

import functools
import os
import re
import shlex
import statistics
from dataclasses import dataclass
from pathlib import Path

from support import harness

HERE = Path(__file__).parent


@dataclass
class Row:
    """The target is `ours <= factor * baseline + allowance`."""

    name: str
    unit: str
    ours: float
    baseline: float
    baseline_name: str
    factor: float = 0
    allowance: float = 0

    def cells(self):
        terms = [f"{self.factor:g} x"] if self.factor else []
        terms += [f"{self.allowance:g} {self.unit}"] if self.allowance else []
        met = self.ours <= self.factor * self.baseline + self.allowance
        return (
            self.name,
            f"{self.ours:.2f} {self.unit}",
            f"{self.baseline:.2f} {self.unit}",
            f"{self.ours / self.baseline:.3f}",
            "<= " + " + ".join(terms),
            "met" if met else "MISSED",
        )


def medians(rounds, *trials):
    """Runs the trials in turn, once to warm up and then `rounds` times."""
    samples = [[trial() for trial in trials] for _ in range(1 + rounds)]
    return [statistics.median(column) for column in zip(*samples[1:], strict=True)]


class Rig:
    def __init__(self, bindir, libdir, folder):
        self.folder = folder
        self._env = {
            "PATH": f"{bindir}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": libdir / "pkgconfig",
            "PYTHONPATH": libdir / "scope-profiler/python",
        }
        self.build = functools.cache(self._build)

    def run(self, *command, env=None):
        env = self._env | (env or {})
        return harness.run(*command, env=env, cwd=self.folder, timeout=600).stdout

    def numbers(self, *command, env=None):
        """Runs a program that prints lines of `name value`."""
        lines = self.run(*command, env=env).splitlines()
        return {name: float(value) for name, value in map(str.split, lines)}

    def _build(self, source, compiler="cc"):
        program = self.folder / Path(source).stem
        flags = shlex.split(self.run("pkg-config", "--cflags", "--libs", "scope-profiler"))
        self.run(
            compiler,
            "-O2",
            "-Wall",
            "-Wextra",
            "-D_GNU_SOURCE",
            HERE / source,
            "-o",
            program,
            *flags,
        )
        return program

    def describe(self):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        file_system = self.run("findmnt", "-no", "FSTYPE", "-T", ".").split()[-1]
        cpus = len(os.sched_getaffinity(0))
        return f"{model[1] if model else os.uname().machine}, {cpus} CPUs, {file_system}"
