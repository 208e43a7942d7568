"""Finds the observers of the jobs that a test has started."""

import contextlib
from pathlib import Path


def observers():
    """The pids of those whose output is under the working folder."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError, ValueError):
            program, output, *_ = path.read_text().split("\0")
            if program.endswith("/scope-observer") and Path(output).is_relative_to(Path.cwd()):
                found.append(int(path.parent.name))
    return found
