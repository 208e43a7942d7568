"""A program that is hard to end, and a check that it was."""

import os
from pathlib import Path

# It ignores SIGTERM, as does its orphaned grandchild, which has no session or variable of ours.
STUBBORN = """\
import os, pathlib, signal, subprocess, time, scope_profiler as sp
signal.signal(signal.SIGTERM, signal.SIG_IGN)
with sp.region("step"):
    subprocess.run(["/bin/sh", "-c", "sleep 100 & touch $!.pid"], env={}, start_new_session=True)
with sp.region("stuck"):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    time.sleep(100)
"""


def announced():
    """Each process leaves a file PID.pid."""
    return [int(file.stem) for file in Path().glob("*.pid")]


def survivors(expected):
    assert len(announced()) == expected
    return [pid for pid in announced() if os.path.exists(f"/proc/{pid}")]
