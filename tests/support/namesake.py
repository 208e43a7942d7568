"""Releases of the pure-Python scope-profiler, which setup.sh gets. They are only ever run."""

import json
import sysconfig
import textwrap
from pathlib import Path

from support.harness import BUILD, PYTHON, SOURCE, fetched, run

NEWEST = "0.7.5"


def release_folder(release=NEWEST):
    folder = fetched(f"namesake/{release}")
    return folder


def using(package):
    """The environment for a folder with either package, and with line_profiler."""
    return {"PYTHONPATH": f"{package}:{BUILD}/profilers/{sysconfig.get_python_version()}"}


def run_release(script, release=NEWEST, *, under=()):
    Path("app.py").write_text(textwrap.dedent(script))
    return run(*under, PYTHON, "app.py", env=using(release_folder(release)))


def its_numbers(*files):
    """What its own reader makes of each file."""
    script = SOURCE / "tests/support/plain_results.py"
    return json.loads(run(PYTHON, script, *files, env=using(release_folder())).stdout)
