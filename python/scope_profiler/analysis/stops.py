"""Ranks that died or failed. One is named as the cause only on evidence.

A job that is cancelled leaves its ranks in different places, and the first that gets the signal
seems to hold up the rest. So a place alone is no evidence. The grounds are the `by_` methods.
"""

from __future__ import annotations

import signal
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..base.words import counted, duration_ns, listed, name_ranks
from ..model.arrays import optional_column
from ..model.endings import DIED_AFTER_FINALIZE, has_failed
from ..model.findings import SECOND, Finding
from ..model.main_threads.times import Times
from ..model.running import Liveness

_MOST_PLACES = 5
_OVERDUE_NS = 5e8  # launchers end the other ranks a second after one has died
_CRASHES = [signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT]
_TOLD_TO_STOP = [128 + signal.SIGINT, 128 + signal.SIGTERM]  # exit statuses


@dataclass(frozen=True)
class _Suspicion:
    ranks: list[int]
    reason: str


class _Dead:
    """Where the main threads of the dead ranks were. A place is a path, or -1 for none."""

    def __init__(self, times: Times, ranks: list[int]) -> None:
        self.times, self.ranks = times, ranks
        stats = times.stats
        self._stats = stats[times.tables.lanes["kind"][stats["lane"]] == b"main"]
        rows = np.sort(self._stats[self._stats["open_calls"] > 0], order="path")
        innermost = {rank: rest for rank, *rest in rows[["rank", "path", "open_since_ns"]].tolist()}
        self.place = {rank: innermost.get(rank, (-1, 0))[0] for rank in ranks}
        self._since = {rank: innermost.get(rank, (-1, 0))[1] for rank in ranks}
        self._longest = np.full(len(times.parent_of) + 1, -1.0)  # by place; -1 without a call
        done = self._stats[self._stats["calls"] > 0]
        np.maximum.at(self._longest, done["path"], done["max_ns"])
        self._has_inner_calls = set(times.parent_of[done["path"]].tolist())

    def region(self, rank: int) -> int:
        place = self.place[rank]
        return int(self.times.region_of[place]) if place >= 0 else self.times.root

    def _is_overdue(self, rank: int, now_ns: float) -> bool:
        """Whether its open call has lasted far longer than any completed call at that place."""
        usual_ns = max(self._longest[self.place[rank]], 0)
        return bool(now_ns - self._since[rank] > _OVERDUE_NS + 2 * usual_ns)

    def _is_somewhere_new(self, rank: int) -> bool:
        place = self.place[rank]
        return self._longest[place] < 0 and place not in self._has_inner_calls

    def by_signal(self) -> _Suspicion | None:
        """Ranks that crashed, or got SIGKILL while the others ended or got SIGTERM."""
        signals = self.times.rank_column("signal").astype(int)
        struck = [rank for rank in self.ranks if signals[rank] in _CRASHES]
        if not struck:
            struck = [rank for rank in self.ranks if signals[rank] == signal.SIGKILL]
            rest = np.delete(signals, struck)
            is_among_survivors = self.times.finished.any() or len(signals) == 1
            if not (is_among_survivors or len(struck) <= (rest == signal.SIGTERM).sum()):
                return None
        if not struck:
            return None
        names = listed(sorted({signal.Signals(signals[rank]).name for rank in struck}))
        return _Suspicion(struck, f"{name_ranks(struck).capitalize()} died of {names}.")

    def by_exit_status(self) -> _Suspicion | None:
        """Ranks that exited with an error, other than the statuses of Ctrl-C and SIGTERM."""
        status = optional_column(self.times.tables.rank_info, "exit_status")
        failed = [rank for rank in self.ranks if status[rank] > 0]
        failed = [rank for rank in failed if status[rank] not in _TOLD_TO_STOP]
        if not failed:
            return None
        if len(codes := set(status[failed].tolist())) == 1 and 2 * len(failed) > len(status):
            return _Suspicion(failed, f"{name_ranks(failed).capitalize()} {_ending(codes.pop())}.")
        first = min(failed, key=lambda rank: self.times.end[rank])
        alike = [rank for rank in failed if self.place[rank] == self.place[first]]
        return _Suspicion(
            alike, f"Rank {first} was the first to exit, with status {status[first]}."
        )

    def by_waiting(self) -> _Suspicion | None:
        """Ranks outside MPI, while at least as many waited inside it for no usual reason."""
        waiting = [rank for rank in self.ranks if self.times.is_mpi[self.region(rank)]]
        absent = sorted(set(self.ranks).difference(waiting))
        if not absent or len(absent) > len(waiting):
            return None
        if all(self._is_overdue(rank, self.times.end[rank]) for rank in waiting):
            return _Suspicion(
                absent, "The others waited in MPI, far longer than in any call before."
            )
        if all(map(self._is_somewhere_new, absent)):
            return _Suspicion(
                absent, "The others waited in MPI, and no rank ever left that region."
            )
        return None

    def by_silence(self) -> _Suspicion | None:
        """Up to half of the ranks, overdue outside MPI when the last rank was heard from."""
        last_ns = self.times.end.max()
        silent = [
            rank
            for rank in self.ranks
            if self._longest[self.place[rank]] >= 0
            and not self.times.is_mpi[self.region(rank)]
            and self._is_overdue(rank, last_ns)
        ]
        if not silent or 2 * len(silent) > self.times.rank_count:
            return None
        return _Suspicion(silent, "The others went on for far longer than that region ever took.")

    def places(self) -> Iterator[str]:
        """Those outside MPI and with few ranks first."""
        ranks_in: dict[int, list[int]] = defaultdict(list)
        for rank, place in self.place.items():
            ranks_in[place].append(rank)
        times = self.times
        groups = sorted(
            ranks_in.values(), key=lambda it: (times.is_mpi[self.region(it[0])], len(it))
        )
        for ranks in groups[:_MOST_PLACES]:
            path = " > ".join(times.tables.path_names(self.place[ranks[0]])) or "no region"
            heard = duration_ns(max(times.end[ranks].max(), 0))
            yield f"{name_ranks(ranks).capitalize()}: in {path}, last heard from at {heard}."
        if len(groups) > _MOST_PLACES:
            yield f"The rest were in {counted(len(groups) - _MOST_PLACES, 'other place')}."


def _whole_run(times: Times) -> float:
    return max(float(times.end.max()), 0) / SECOND


def _dead_ranks(times: Times, alive: Liveness) -> Iterator[Finding]:
    unfinished = np.flatnonzero(times.tables.rank_info["status"] == b"unfinished")
    if not (ranks := np.setdiff1d(unfinished, alive.running).tolist()):
        return
    dead = _Dead(times, ranks)
    suspicion = dead.by_signal() or dead.by_exit_status()
    suspicion = suspicion or dead.by_waiting() or dead.by_silence()
    suspects, evidence = ranks, list(dead.places())
    if suspicion:
        suspects = suspicion.ranks
        evidence.insert(0, suspicion.reason)
    elif len(ranks) > 1:
        evidence.append("Nothing shows that one of these ranks stopped the others.")
    regions = {dead.region(rank) for rank in suspects}
    region = regions.pop() if len(regions) == 1 else None
    verb = "stopped"
    if set(suspects) <= set(alive.unknown):
        verb = f"stopped, or {'is' if len(suspects) == 1 else 'are'} still running,"
    message = f"{name_ranks(suspects)} {verb} "
    message += "in different places" if region is None else times.place(region)
    if len(ranks) > len(suspects):
        message += f"; {len(ranks)} of {times.rank_count} ranks did not finish"
    yield Finding(
        "dead_ranks",
        None if region is None else times.names[region],
        suspects,
        _whole_run(times),
        message,
        evidence,
        "See the job's output and sacct for a crash, a kill or the time limit. If the job still "
        "runs, use scope-profiler watch.",
        {"unfinished_ranks": ranks},
    )


def _ending(status: int) -> str:
    if status == DIED_AFTER_FINALIZE:
        return "crashed or got killed after MPI_Finalize"
    return f"exited with status {status}"


def _failed_ranks(times: Times) -> Iterator[Finding]:
    info = times.tables.rank_info
    status = optional_column(info, "exit_status")
    ranks_with: dict[int, list[int]] = defaultdict(list)
    for rank in np.flatnonzero(has_failed(info) & times.finished).tolist():
        ranks_with[int(status[rank])].append(rank)
    if not ranks_with:
        return
    # A launcher kills the other ranks once one has exited with an error.
    codes = sorted(ranks_with, key=lambda code: (code < 0, times.end[ranks_with[code]].min()))
    sentences = [f"{name_ranks(ranks_with[code])} {_ending(code)}" for code in codes]
    yield Finding(
        "failed_ranks",
        None,
        ranks_with[codes[0]],
        _whole_run(times),
        sentences[0],
        [f"R{sentence[1:]}." for sentence in sentences[1:_MOST_PLACES]]
        + ["A run that failed may not have done all its work."],
        "See the job's output for the error.",
        {"exit_status": codes[0] if codes[0] > 0 else None},
    )


def findings(times: Times, alive: Liveness) -> Iterator[Finding]:
    yield from _failed_ranks(times)
    yield from _dead_ranks(times, alive)
