"""Times whole programs against each other on a machine whose speed drifts.

They run at the same time but take short turns, each stopped while the other has the machine, so
that both meet the same conditions. A sleep runs on while its program is stopped, so this does not
see time lost in waiting.
"""

import contextlib
import os
import select
import signal
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

TURN_SECONDS = 0.05
TIMEOUT_SECONDS = 600


@dataclass
class Runner:
    """`turns` are pairs of time.monotonic(), which is one clock for all processes."""

    turns: list = field(default_factory=list)
    output: str = ""

    def seconds(self, start=0, end=float("inf")):
        """How long it had the machine between two instants."""
        return sum(max(0, min(stop, end) - max(go, start)) for go, stop in self.turns)


def _signal_tree(pid, number):
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, number)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _signal_tree(int(child), number)


def _give_turn(process, runner):
    ended = os.pidfd_open(process.pid)
    start = time.monotonic()
    _signal_tree(process.pid, signal.SIGCONT)
    select.select([ended], [], [], TURN_SECONDS)
    _signal_tree(process.pid, signal.SIGSTOP)
    runner.turns.append((start, time.monotonic()))
    os.close(ended)


def in_turns(rig, *commands, env=None):
    """Returns a Runner for each command."""
    runners = [Runner() for _ in commands]
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with contextlib.ExitStack() as stack:
        processes, logs = [], []
        for command in commands:
            log = stack.enter_context(tempfile.TemporaryFile("w+"))
            process = stack.enter_context(rig.started(*command, env=env, stdout=log, stderr=log))
            process.send_signal(signal.SIGSTOP)
            stack.callback(
                lambda p=process: p.poll() is None and _signal_tree(p.pid, signal.SIGCONT)
            )
            processes.append(process)
            logs.append(log)
        while any(process.poll() is None for process in processes):
            assert time.monotonic() < deadline, "timed out"
            for process, runner in zip(processes, runners, strict=True):
                if process.poll() is None:
                    _give_turn(process, runner)
        for process, runner, log in zip(processes, runners, logs, strict=True):
            log.seek(0)
            runner.output = log.read()
            assert process.returncode == 0, f"{process.args} failed\n{runner.output}"
    return runners
