"""The installation itself: the extension, the Python packages and the launcher."""

from __future__ import annotations

import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, requires
from importlib.util import find_spec

from .. import _core
from ..base import no_extension
from ..base.installation import COMMANDS_FOLDER
from .bench import LAUNCHER, PYTHON, Bench, Trial, Verdict

_FOR_READING = ("numpy", "h5py", "rich")


def check_python(bench: Bench) -> Verdict:
    """Of this command's Python, and of the one that a job gets from PATH."""
    python = f"Python {platform.python_version()} ({sys.executable})"
    if not _core.CAN_RECORD:
        return Verdict("limited", f"{python} cannot record regions", no_extension.cause())
    other = shutil.which("python3")
    if other and os.path.realpath(other) != os.path.realpath(sys.executable):
        trial = bench.launch(other, "-c", "import scope_profiler as sp; sp.region('probe')")
        if "Python regions are not recorded" in trial.stderr:
            found = f"{python} can record regions, but PATH's python3 cannot"
            return Verdict("limited", found, trial.cause.partition(": ")[2])
    return Verdict("ok", f"{python} can record regions")


def _optional_packages() -> Iterator[tuple[str, str]]:
    """Each with the extra that it belongs to."""
    try:
        requirements = requires("scope-profiler") or []
    except PackageNotFoundError:
        return
    for requirement in requirements:
        if found := re.match(r'([\w-]+).*?extra == "([\w-]+)"', requirement):
            yield found[1], found[2]


def _pip(packages: list[str]) -> str:
    return f"{sys.executable} -m pip install {' '.join(dict.fromkeys(packages))}"


def check_packages(bench: Bench) -> Verdict:
    if lacking := [name for name in _FOR_READING if not find_spec(name)]:
        return Verdict("failed", f"reading a profile needs {', '.join(lacking)}", _pip(lacking))
    trial = bench.run(sys.executable, "-c", f"import {', '.join(_FOR_READING)}")
    if trial.status != 0:
        cause = trial.stderr.strip().rpartition("\n")[2] or trial.cause
        remedy = _pip(["--force-reinstall", *_FOR_READING])
        return Verdict("failed", f"the packages for reading cannot be imported: {cause}", remedy)
    absent = [pair for pair in _optional_packages() if not find_spec(pair[0].replace("-", "_"))]
    if not absent:
        return Verdict("ok", f"{', '.join(_FOR_READING)} and all optional packages are there")
    listed = ", ".join(f"{package} ({extra})" for package, extra in absent)
    remedy = _pip([package for package, _ in absent])
    return Verdict("limited", f"profiles can be read; these are absent: {listed}", remedy)


def plain_run(bench: Bench) -> Trial:
    return bench.launch(*PYTHON, "pass")


def check_launch(bench: Bench) -> Verdict:
    trial = bench.once(plain_run)
    if trial.status != 0 or not trial.file.exists():
        remedy = "load the modules that it was built with (MPI, HDF5, hwloc), or install it again"
        return Verdict("failed", f"scope-launch wrote no profile: {trial.cause}", remedy)
    settings = {key: value for key, value in os.environ.items() if key.startswith("SCOPE_PROF")}
    if (parsed := bench.run(LAUNCHER, "--list-groups", env=settings)).status != 0:
        return Verdict("failed", parsed.cause, "correct or unset that variable")
    first = shutil.which("scope-launch")
    if not first or not os.path.samefile(first, LAUNCHER):
        found = f"{LAUNCHER} works, but PATH has {first or 'no scope-launch'}"
        return Verdict("limited", found, f"put {COMMANDS_FOLDER} first on PATH")
    return Verdict("ok", f"{LAUNCHER} wrote a profile")
