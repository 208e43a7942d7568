"""Finds the observers of the jobs that a test has started."""

import contextlib
import glob
from pathlib import Path


def observers():
    """The pids of those whose output is under the working folder."""
    found = []
    # Path.glob() raises if a process ends under it.
    for path in map(Path, glob.glob("/proc/[0-9]*/cmdline")):
        with contextlib.suppress(OSError, ValueError):
            program, output, *_ = path.read_text().split("\0")
            if program.endswith("/scope-observer") and Path(output).is_relative_to(Path.cwd()):
                found.append(int(path.parent.name))
    return found
