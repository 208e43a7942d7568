"""What the ranks of a job are doing, judged from one look at their journals."""

from __future__ import annotations

import os
import socket
import subprocess
import time
from dataclasses import dataclass, field
from typing import Any

from ..format.journals import Frame, Rank, Run

# In the order in which they are shown.
STATES = (
    "dead",
    "damaged",
    "running",
    "unknown",
    "finishing",
    "unseen",
    "missing",
    "finished",
)
TASK_KINDS = ("task", "greenlet")
AT_WORK = ("running", "unknown")
_OVER = ("dead", "damaged", "finished")

_SLURM_ENDS = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
_SECONDS_BETWEEN_QUESTIONS = 60


def main_stack(rank: Rank) -> list[Frame]:
    """With that of a task whose MPI call holds the thread up."""
    main = next((lane for lane in reversed(rank.lanes) if lane.kind == "main"), None)
    if not main:
        return []
    for lane in rank.lanes:
        is_its_task = lane.kind in TASK_KINDS and lane.tid == main.tid
        if is_its_task and "mpi" in lane.stack[-1].tags.split(","):
            return main.stack + lane.stack
    return main.stack


def regions_of(stack: list[Frame]) -> tuple[str, ...]:
    return tuple(frame.region for frame in stack)


@dataclass
class Group:
    """Ranks in one state, whose main threads are in the same regions."""

    state: str
    is_stalled: bool
    ranks: list[Rank] = field(default_factory=list)
    stands_out: bool = False

    @property
    def waits_for_others(self) -> bool:
        stack = main_stack(self.ranks[0])
        return self.state == "finishing" or any("mpi" in f.tags.split(",") for f in stack)


@dataclass
class View:
    run: Run
    now_ns: int
    ranks: list[Rank]
    groups: list[Group]

    def seconds_since(self, instant_ns: int) -> float:
        """The clock of another node may be ahead of ours."""
        return max(self.now_ns - instant_ns, 0) / 1e9

    def has(self, state: str) -> bool:
        return any(group.state == state for group in self.groups)

    @property
    def is_over(self) -> bool:
        """Ranks that are missing when all others have ended are taken never to come."""
        states = {group.state for group in self.groups} - {"missing"}
        return bool(states) and states.issubset(_OVER)

    def job_property(self, name: str) -> str:
        return next(filter(None, (getattr(rank, name) for rank in self.ranks)), "")


class Observer:
    """Looks at one job again and again, and remembers what it has learnt about its nodes."""

    def __init__(self, stall_seconds: float) -> None:
        self._stall_ns = stall_seconds * 1e9
        self._locks_cross_nodes = False
        self._job_has_ended = False
        self._next_question = 0.0

    def look(self, run: Run) -> View:
        # Taken first, so that a slow look does not make the ranks seem stalled.
        now_ns = time.time_ns()
        view = View(run, now_ns, run.read_ranks(), [])
        self._learn(view)
        # A rank's latest step may not have been copied to the file server yet.
        stall_ns = self._stall_ns + run.copy_period_ms * 1e6
        groups: dict[Any, Group] = {}
        for rank in view.ranks:
            state = self._state_of(rank)
            is_stalled = state in AT_WORK and now_ns - rank.end_ns >= stall_ns
            key = state, is_stalled, regions_of(main_stack(rank)), rank.exit_status
            groups.setdefault(key, Group(state, is_stalled)).ranks.append(rank)
        for group in _odd_ones(list(groups.values())):
            group.stands_out = True
        view.groups = sorted(groups.values(), key=_place)
        return view

    def _learn(self, view: View) -> None:
        # Only its lock can have told that a rank on another node is running.
        # A host with a "#" is an alias, which may stand for this node.
        hosts = {rank.host for rank in view.ranks if rank.running and "#" not in rank.host}
        self._locks_cross_nodes |= bool(hosts - {socket.gethostname(), ""})
        in_doubt = any(self._state_of(rank) in ("unknown", "unseen") for rank in view.ranks)
        job_id = view.job_property("job_id")
        if in_doubt and job_id.isdecimal() and time.monotonic() >= self._next_question:
            self._next_question = time.monotonic() + _SECONDS_BETWEEN_QUESTIONS
            self._job_has_ended = _slurm_says_ended(job_id)

    def _state_of(self, rank: Rank) -> str:
        if rank.status == "finished":
            return "finishing" if rank.running else "finished"
        if rank.running:
            return "running"
        if not rank.start_ns and rank.damaged:
            return "damaged"
        if rank.status == "missing":
            if not rank.may_change:
                return "missing"
            return "dead" if self._job_has_ended else "unseen"
        has_no_lock = self._locks_cross_nodes and not rank.lags
        return "dead" if not rank.may_change or has_no_lock or self._job_has_ended else "unknown"


def _slurm_says_ended(job_id: str) -> bool:
    """A job that Slurm does not know proves nothing: it may run on another cluster."""
    command = ["squeue", "--noheader", "--states=all", "--format=%A %T", f"--jobs={job_id}"]
    env = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    lines = done.stdout.decode(errors="replace").splitlines()
    return any(f"{job_id} {state}" in lines for state in _SLURM_ENDS)


def _odd_ones(groups: list[Group]) -> list[Group]:
    """The groups that the rest of the job is likely to be waiting for."""
    alive = [group for group in groups if group.state in (*AT_WORK, "finishing")]
    dead = [group for group in groups if group.state == "dead"]
    if alive and dead:
        return dead
    stalled = [group for group in alive if group.is_stalled]
    busy_alone = [group for group in stalled if not group.waits_for_others]
    if busy_alone and any(group.waits_for_others for group in alive):
        return _smallest(busy_alone)
    moving = [group for group in alive if not group.is_stalled]
    if moving and _size(moving) <= _size([group for group in stalled if group.waits_for_others]):
        return moving
    largest = max((len(group.ranks) for group in groups), default=0)
    return [group for group in _smallest(stalled) if len(group.ranks) < largest]


def _size(groups: list[Group]) -> int:
    return sum(len(group.ranks) for group in groups)


def _smallest(groups: list[Group]) -> list[Group]:
    least = min((len(group.ranks) for group in groups), default=0)
    return [group for group in groups if len(group.ranks) == least]


def _place(group: Group) -> tuple[int, ...]:
    order = STATES.index(group.state)
    return not group.stands_out, order, not group.is_stalled, len(group.ranks), group.ranks[0].rank
