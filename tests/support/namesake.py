"""Releases of the pure-Python scope-profiler, which setup.sh gets. They are only ever run."""

import json
import sysconfig
import textwrap
from pathlib import Path

from support.harness import BUILD, PYTHON, SOURCE, run

NEWEST = "0.7.5"


def packages(release=NEWEST):
    folder = BUILD / "namesake" / release
    assert folder.is_dir(), f"{folder} is missing; run ./setup.sh --tests"
    return f"{folder}:{BUILD}/profilers/{sysconfig.get_python_version()}"  # for line_profiler


def run_release(script, release=NEWEST, *, under=()):
    Path("app.py").write_text(textwrap.dedent(script))
    return run(*under, PYTHON, "app.py", env={"PYTHONPATH": packages(release)})


def its_numbers(*files):
    """What its own reader makes of each file."""
    script = SOURCE / "tests/support/numbers_of.py"
    return json.loads(run(PYTHON, script, *files, env={"PYTHONPATH": packages()}).stdout)
