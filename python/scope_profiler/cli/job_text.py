"""A view of a job as lines for people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ..base.words import clock_time, counted, job_number, listed, name_ranks, number_list
from ..format.journals import Frame, Rank
from ..model.blocks import Note, Section, more
from ..model.job import AT_WORK, STATES, TASK_KINDS, Group, View, main_stack, regions_of

_ROOT = "scope_profiler.session"
_OUTERMOST_SHOWN, _INNERMOST_SHOWN = 3, 8
_OTHER_STACKS_SHOWN = 3

_WITHOUT_STACK = {
    "damaged": "journal cannot be read",
    "finishing": "finishing; waits for the other ranks, or writes the profile",
    "missing": "missing; not started, or not profiled",
    "unseen": "unseen; started, but no journal is visible from here",
}


def describe(view: View) -> Section:
    notes = list(_heading(view))
    for group in view.groups:
        notes += [*_title(view, group), *(Note(line, "") for line in _stacks(view, group))]
    for remark in _remarks(view):
        notes += [Note(""), Note(remark)]
    return Section("job", "Job", notes)


def _heading(view: View) -> Iterator[Note]:
    job = job_number(view.job_property("job_id"), view.job_property("step_id"))
    name = view.run.label or view.job_property("job_name")
    age = f"started {clock_time(view.seconds_since(view.run.created_ns))} ago"
    facts = filter(None, (job and f"job {job}", name, age))
    yield Note(f"{view.run.profile}: {', '.join(facts)}", "bold")
    sizes: Counter[str] = Counter()
    for group in sorted(view.groups, key=lambda group: STATES.index(group.state)):
        sizes["stalled" if group.is_stalled else group.state] += len(group.ranks)
    states = ", ".join(f"{size} {state}" for state, size in sizes.items())
    yield Note(f"{counted(len(view.ranks), 'rank')}: {states}", "")


def _who(ranks: Sequence[Rank]) -> str:
    numbers = number_list([rank.rank for rank in ranks])
    who = f"rank {numbers}" if len(ranks) == 1 else f"{len(ranks)} ranks ({numbers})"
    hosts = list(dict.fromkeys(rank.host for rank in ranks if rank.host))
    if len(hosts) > 2:
        return f"{who} on {len(hosts)} nodes"
    return f"{who} on {listed(hosts)}" if hosts else who


def _condition(view: View, group: Group) -> str:
    if group.state in _WITHOUT_STACK:
        return _WITHOUT_STACK[group.state]
    status = group.ranks[0].exit_status
    state = group.state + (f" with status {status}" if status > 0 else "")
    last_ns = max(rank.end_ns for rank in group.ranks)
    silence = clock_time(view.seconds_since(last_ns))
    if group.state == "dead":
        return f"{state}, last heard from {silence} ago" if last_ns else state
    if group.state == "finished":
        return f"{state} {silence} ago"
    if group.is_stalled:
        return f"stalled for {silence}"
    return "running" if group.state == "running" else f"last heard from {silence} ago"


def _title(view: View, group: Group) -> list[Note]:
    line = f"{_who(group.ranks)}: {_condition(view, group)}"
    if group.stands_out:
        return [Note(""), Note(f"{line}  <-- stands out", "bad")]
    return [Note(line, "bold")]


def _stacks(view: View, group: Group) -> Iterator[str]:
    if group.state not in (*AT_WORK, "dead") or not group.ranks[0].start_ns:
        return
    is_timed = group.state != "dead"
    yield from _frames(view, [main_stack(rank) for rank in group.ranks], is_timed)
    others: dict[tuple[str, tuple[str, ...]], list[tuple[Rank, list[Frame]]]] = {}
    for rank in group.ranks:
        for lane in rank.lanes:
            if lane.kind != "main":
                noun = lane.kind if lane.kind in TASK_KINDS else "other thread"
                others.setdefault((noun, regions_of(lane.stack)), []).append((rank, lane.stack))
    rarest_first = sorted(others.items(), key=lambda item: len(item[1]))
    for (noun, _), lanes in rarest_first[:_OTHER_STACKS_SHOWN]:
        owners = sorted({rank.rank for rank, _ in lanes})
        of = f" of {name_ranks(owners)}" if len(group.ranks) > 1 else ""
        yield f"  {counted(len(lanes), noun)}{of}:"
        yield from _frames(view, [stack for _, stack in lanes], is_timed)
    if hidden := sum(len(lanes) for _, lanes in rarest_first[_OTHER_STACKS_SHOWN:]):
        has_tasks = any(noun in TASK_KINDS for noun, _ in others)
        yield f"  {more(hidden, 'lane' if has_tasks else 'thread')}; --json has them all"


def _frames(view: View, stacks: list[list[Frame]], is_timed: bool) -> Iterator[str]:
    """The stacks have the same regions. A recursion gets one line, with its outermost call."""
    levels = [level for level in zip(*stacks, strict=True) if level[0].region != _ROOT]
    rows = []
    for region, repeats in groupby(levels, key=lambda level: level[0].region):
        outermost, *inner = repeats
        name = f"{region} ({len(inner) + 1} deep)" if inner else region
        rows.append((_time_inside(view, outermost) if is_timed else "was in", name))
    if (hidden := len(rows) - _OUTERMOST_SHOWN - _INNERMOST_SHOWN) > 1:
        rows[_OUTERMOST_SHOWN:-_INNERMOST_SHOWN] = [("", f"({hidden} more)")]
    for depth, (time, name) in enumerate(rows or [("", "(in no region)")]):
        yield f"{time:>17}  {'  ' * depth}{name}"


def _time_inside(view: View, frames: Sequence[Frame]) -> str:
    starts = [frame.since_ns for frame in frames]
    least, most = (clock_time(view.seconds_since(start)) for start in (max(starts), min(starts)))
    return most if least == most else f"{least} - {most}"


def _remarks(view: View) -> Iterator[str]:
    if view.has("unknown"):
        yield "This node cannot tell whether ranks on other nodes live: dead ones look stalled."
    if view.has("unseen") and view.run.journal_dir:
        yield f"Journals are in {view.run.journal_dir} on each node; run watch there to see them."
    for flaw, affected in (
        ("Journals that are damaged", [rank.rank for rank in view.ranks if rank.damaged]),
        ("Journals in memory, which lag", [rank.rank for rank in view.ranks if rank.lags]),
    ):
        if affected:
            yield f"{flaw}: {name_ranks(affected)}"
