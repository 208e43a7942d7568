"""Runs commands for the benchmark and the MCP server: no shell, a time limit, bounded output."""

from __future__ import annotations

import os
import re
import selectors
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..base import subreaper
from ..base.installation import COMMANDS_FOLDER
from ..base.snapshots import identity
from ..format.journals import Run
from ..format.merging import merge_run
from ..results.files import load
from ..results.profile import ProfilingResults

TAIL = 4000  # characters
_KEPT_BYTES = 4 * TAIL
_MPIRUN_BANNER = re.compile(r"^-{40,}\n.*?^-{40,}\n", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Outcome:
    """`stdout` and `stderr` are the ends of those. Death by signal N is the status 128 + N."""

    status: int
    timed_out_after: float | None
    stdout: str
    stderr: str

    @property
    def failure(self) -> str | None:
        """One line, to follow the command's name."""
        if self.timed_out_after is not None:
            return f"was ended after {self.timed_out_after:g} s"
        return self.remark if self.status else None

    @property
    def remark(self) -> str:
        """The exit status, and the last that the command said."""
        said = _MPIRUN_BANNER.sub("", self.stderr).strip() or self.stderr.strip() or self.stdout
        lines = [line.strip() for line in said.splitlines() if line.strip(" -^~")]
        last_words = " | ".join(lines[-8:])[-600:]
        return f"exited with status {self.status}" + (f": {last_words}" if lines else "")


def _collect(keeper: subprocess.Popen[bytes], tails: dict[int, bytes], seconds: float) -> bool:
    """Returns whether the command was over in time."""
    deadline = time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        for stream in tails:
            selector.register(stream, selectors.EVENT_READ)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            ready = selector.select(min(left, 1))
            if not ready and keeper.poll() is not None:
                break
            for key, _ in ready:
                if not (chunk := os.read(key.fd, 1 << 16)):
                    selector.unregister(key.fd)
                tails[key.fd] = (tails[key.fd] + chunk)[-_KEPT_BYTES:]
    return True


def run_command(command: Sequence[str], timeout: float, folder: str | None = None) -> Outcome:
    """However this ends, no process of the command is left. It shares no stream with us."""
    words = [sys.executable, "-I", "-S", subreaper.__file__, *command]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as keeper:
        assert keeper.stdin and keeper.stdout and keeper.stderr
        tails = {keeper.stdout.fileno(): b"", keeper.stderr.fileno(): b""}
        try:
            in_time = _collect(keeper, tails, timeout)
        finally:
            keeper.stdin.close()
            _collect(keeper, tails, 15)
    stdout, stderr = (tail.decode(errors="replace")[-TAIL:] for tail in tails.values())
    return Outcome(keeper.returncode, None if in_time else timeout, stdout, stderr)


def program_words(path: str) -> list[str]:
    """How to start a Python script, or any other program by its path or from PATH."""
    program = None if path.endswith(".py") else shutil.which(os.path.abspath(path))
    if not program and os.path.exists(path):
        return [sys.executable, os.path.abspath(path)]
    if program := program or shutil.which(path):
        return [program]
    raise FileNotFoundError(f"there is no script or program {path}")


def _newest_run(path: str) -> Run | None:
    with suppress(OSError):
        return Run(path)
    return None


def run_profiled(
    command: Sequence[str],
    output: str,
    timeout: float,
    *,
    ranks: int = 1,
    launcher: Sequence[str] = (),
    options: Sequence[str] = (),
    folder: str | None = None,
) -> tuple[Outcome, ProfilingResults | None]:
    """Runs under scope-launch with its `options`. The results are of this run, maybe partial."""
    output = os.path.abspath(output)
    starter = [*(launcher or ["mpirun"]), "-n", str(ranks)] if launcher or ranks > 1 else []
    launch = [os.path.join(COMMANDS_FOLDER, "scope-launch"), *options, "--quiet"]
    if not os.path.exists(launch[0]):
        raise OSError("this installation has no scope-launch, and only reads profiles")
    launch += ["--output", output.replace("%", "%%"), "--"]
    earlier_file, earlier_run = identity(output), _newest_run(output)
    outcome = run_command([*starter, *launch, *command], timeout, folder)
    if identity(output) != earlier_file:
        return outcome, load(output)
    run = _newest_run(output)
    if not run or (earlier_run and earlier_run.created_ns == run.created_ns):
        return outcome, None
    try:
        return outcome, load(merge_run(run).path)
    except OSError:
        if not outcome.failure:
            raise
    return outcome, None
