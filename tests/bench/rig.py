"""What every measure uses: the installation, repetition, and a row of the table."""

import functools
import os
import re
import shlex
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import h5py

from support import harness

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
PROFILE = "profile.h5"


@dataclass
class Row:
    """The target is `ours <= factor * baseline + allowance`, or to be `speedup` times faster."""

    name: str
    unit: str
    ours: float
    baseline: float
    baseline_name: str
    factor: float = 0
    allowance: float = 0
    speedup: float = 0

    def cells(self):
        figures = self.name, f"{self.ours:.2f} {self.unit}", f"{self.baseline:.2f} {self.unit}"
        if self.speedup:
            faster = self.baseline / self.ours
            verdict = "met" if faster >= self.speedup else "MISSED"
            return *figures, f"1/{faster:.1f}", f">= {self.speedup:g} x faster", verdict
        terms = [f"{self.factor:g} x"] if self.factor else []
        terms += [f"{self.allowance:g} {self.unit}"] if self.allowance else []
        met = self.ours <= self.factor * self.baseline + self.allowance
        return (
            *figures,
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
            "PKG_CONFIG_PATH": f"{libdir}/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}",
            "PYTHONPATH": libdir / "scope-profiler/python",
            "SCOPE_PROFILER_MAX_SIZE": "2G",  # most measures need all of a large timeline
        }
        self.build = functools.cache(self._build)

    def run(self, *command, env=None):
        env = self._env | (env or {})
        return harness.run(*command, env=env, cwd=self.folder, timeout=600).stdout

    def numbers(self, *command, env=None):
        """Runs a program that prints lines of `name value`."""
        lines = self.run(*command, env=env).splitlines()
        return {name: float(value) for name, value in map(str.split, lines)}

    def started(self, *command, env=None, **popen):
        return harness.started(*command, env=self._env | (env or {}), cwd=self.folder, **popen)

    def seconds(self, *command, env=None):
        """From a command's start to its end."""
        start = time.perf_counter()
        self.run(*command, env=env)
        return time.perf_counter() - start

    def take_profile(self, events):
        """Checks that the profile has its whole timeline, removes it, and returns its size."""
        path = self.folder / PROFILE
        with h5py.File(path) as h5:
            found = len(h5["events"])
        assert found >= events, f"the profile has {found} events of {events}"
        size = path.stat().st_size
        path.unlink()
        return size

    def _flags(self, *question):
        return shlex.split(self.run("pkg-config", *question))

    @functools.cached_property
    def caliper_version(self):
        """None unless pkg-config finds Caliper, which Debian does not package."""
        found = harness.run("pkg-config", "--modversion", "caliper", env=self._env, status=None)
        return found.stdout.strip() or None

    def _build(self, source, compiler="cc", on_caliper=False):
        program = self.folder / (Path(source).stem + "-caliper" * on_caliper)
        flags = self._flags("--cflags", "scope-profiler")
        if on_caliper:
            flags += [PROGRAMS / "caliper.cpp", *self._flags("--cflags", "--libs", "caliper")]
            flags += ["-lstdc++", f"-Wl,-rpath,{self._flags('--variable=libdir', 'caliper')[0]}"]
        else:
            flags += self._flags("--libs", "scope-profiler")
        options = "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE"
        self.run(compiler, *options, HERE / source, "-o", program, *flags)
        return program

    def describe(self):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        file_system = self.run("findmnt", "-no", "FSTYPE", "-T", ".").split()[-1]
        cpus = len(os.sched_getaffinity(0))
        caliper = f"Caliper {self.caliper_version or 'not found by pkg-config'}"
        return f"{model[1] if model else os.uname().machine}, {cpus} CPUs, {file_system}; {caliper}"
