"""Runs the analyses, and sees to it that no time is reported twice."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..base.words import counted, name_ranks
from ..format.stream import open_stream
from ..measurements import offered
from ..measurements.mpi.causes import Cause, find_causes
from ..measurements.mpi.findings import tiny_messages
from ..measurements.mpi.waits import find_waits
from ..model.arrays import sum_by
from ..model.coverage import timeline_coverage
from ..model.findings import Finding
from ..model.main_threads.times import Times, times_of
from ..model.running import Liveness, liveness
from ..model.view import View
from ..results.profile import ProfilingResults
from . import efficiency, losses, stops
from .efficiency import Efficiency
from .excess import Excess, find_excesses
from .imbalance import Imbalance
from .overhead import short_regions
from .placement import Placement

TIMELINE_LIMIT = 5_000_000
_CLEARLY_MORE = 1.5  # traced waits replace a region's excess if they cost this many times as much
_UNEXPLAINED_SHARE = 0.25  # of the run


@dataclass(frozen=True)
class Diagnosis:
    """`findings` are the costliest first. `notes` say what limits them. Text is unescaped.

    `mpi_share` is the part of the ranks' time after start-up in MPI calls and polling.
    With `running_ranks`, all of this is an interim result.
    """

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mpi_share: float | None = None
    efficiency: Efficiency | None = None
    region_efficiencies: list[Efficiency] = field(default_factory=list)
    running_ranks: list[int] = field(default_factory=list)


def diagnose(results: ProfilingResults, *, timeline: bool | None = None) -> Diagnosis:
    """`timeline` says whether to trace single waits; by default, up to TIMELINE_LIMIT rows."""
    view = results.view
    if not view.ranks:
        return Diagnosis(notes=list(results.notes))
    times, alive = times_of(view), liveness(view)
    placement = Placement(times)
    notes = [*_notes_on_progress(alive), *placement.notes()]
    if timeline is not False:
        notes += timeline_coverage(view.tables, view.ranks)
    findings = [*stops.findings(times, alive), *losses.findings(times)]
    findings += [finding for find in offered("findings") for finding in find(view)]
    findings += placement.findings()
    findings += _uneven_work(view, placement, timeline, notes)
    findings += short_regions(view, times)
    for refine in offered("refine_findings"):
        findings = refine(view, findings)
    findings.sort(key=lambda finding: 1 if finding.seconds is None else -finding.seconds)
    window = times.mean(times.window)
    return Diagnosis(
        findings,
        [*notes, *_notes_on_mpi(times.workers, findings)],
        times.mean(times.in_mpi) / window if times.has_mpi and window else None,
        efficiency.of_run(times),
        efficiency.by_region(times, view.tree),
        alive.running,
    )


def _uneven_work(
    view: View, placement: Placement, timeline: bool | None, notes: list[str]
) -> list[Finding]:
    """What the ranks' totals show, and what the traced waits add to that. Appends to `notes`."""
    times, tiny = times_of(view), tiny_messages(view)
    if times.manager is not None:
        notes.append(
            f"Rank {times.manager} has little of the work, and is taken for a manager: only the "
            "others are compared. If it is meant to work too, give it its share."
        )
    excesses = [it for it in find_excesses(times.workers) if it.region not in tiny.regions]
    causes = [
        it for it in _trace(times, placement, timeline, notes) if it.region not in tiny.regions
    ]
    causes = _reconcile(times.workers, excesses, causes, tiny.cost)
    imbalances = Imbalance(times.workers, placement).findings(excesses)
    return [*imbalances, *(cause.finding(times) for cause in causes)]


def _notes_on_progress(alive: Liveness) -> Iterator[str]:
    if alive.running:
        yield (
            f"This is an interim result: {name_ranks(alive.running, 'are')} still running. "
            "scope-profiler watch shows where."
        )


def _obstacle(times: Times, placement: Placement, rows: int, wanted: bool | None) -> str | None:
    if wanted is False:
        return "the timeline was not to be read"
    if any((times.rank_column(f"dropped_{name}") > 0).any() for name in ("events", "messages")):
        return "the timeline is incomplete"
    if times.off.any():
        return "recording was switched off for a time"
    if not times.tables.lanes["event_count"].any():
        return "the profile has no timeline"
    if len(placement.ranks_on) > 1 and times.tables.metadata.get("clock_alignment") == "wall":
        return "the nodes' clocks were not aligned"
    if wanted is None and rows > TIMELINE_LIMIT:
        return f"the timeline has {counted(rows, 'row')}, and is read only with --timeline"
    return None


def _trace(
    times: Times, placement: Placement, wanted: bool | None, notes: list[str]
) -> list[Cause]:
    """Reads the timeline if MPI takes twice the notable time. A manager's waits are no loss."""
    workers = times.workers
    if times.compared_count < 2 or not times.has_mpi:
        return []
    if workers.mean(times.in_mpi) < 2 * times.notable_ns:
        return []
    obstacle: str | None = "the run has several checkpoints"
    if "combined_parts" not in times.tables.metadata:
        with open_stream(times.tables) as stream:
            messages = stream.count("messages")
            obstacle = _obstacle(times, placement, stream.count("events") + messages, wanted)
            if not obstacle and not messages:
                return []
            if not obstacle:
                waits, is_whole = find_waits(times, stream)
                waits = waits[workers.compared[times.tables.lanes["rank"][waits["lane"]]]]
                if not is_whole:
                    notes.append("Waits were traced only in part: too many messages lack a match.")
                return list(find_causes(times, stream, waits, placement.starved))
    notes.append(f"Delays that move from rank to rank were not looked for: {obstacle}.")
    return []


def _reconcile(
    times: Times, excesses: list[Excess], causes: list[Cause], taken: float
) -> list[Cause]:
    """Totals and traced waits see the same time. Keeps one account of each region, in either.

    `taken` is the waiting that another finding has.
    """
    kept: list[Cause] = []
    by_region = {excess.region: excess for excess in excesses}
    for cause in sorted(causes, key=lambda cause: -cause.cost):
        excess = by_region.get(cause.region)
        known = excess.cost if excess else 0.0
        charged = taken + sum(e.cost for e in excesses) + sum(cause.cost for cause in kept)
        cause.cost = min(cause.cost, times.mean(times.waiting) + times.end_skew - charged + known)
        if cause.cost < max(_CLEARLY_MORE * known, 2 * times.notable_ns):
            continue
        if excess and np.array_equal(excess.culprits, cause.culprits):
            excess.cost = cause.cost
        else:
            kept.append(cause)
            excesses[:] = [other for other in excesses if other is not excess]
    return kept


def _notes_on_mpi(times: Times, findings: list[Finding]) -> Iterator[str]:
    if times.compared_count < 2:
        return
    if not times.has_mpi:
        yield "No MPI call was recorded, so waiting is told from work only by guessing."
        return
    explained = sum(finding.seconds or 0 for finding in findings) * 1e9
    rest = times.mean(times.in_mpi) - explained
    if rest >= max(_UNEXPLAINED_SHARE * times.run_ns, 5 * times.notable_ns):
        cells = times.paths
        is_mpi = times.is_mpi[times.region_of][cells.id] & times.compared[cells.rank]
        path = int(sum_by(cells.id, cells.own * is_mpi, 0).argmax())
        yield (
            f"{rest / times.run_ns:.0%} of the run is MPI time that no finding explains. "
            f"The longest call site is {times.call_site(path)}."
        )
