"""The diagnosis, with links to the sections that hold its evidence."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from ....analysis import Efficiency, Finding
from ....base.words import size
from ....model.findings import kind_title, ranked_notes
from ..blocks import Cell, Custom, Heading, Section, Table, count, duration, number, percent
from ..run import Run
from ..sampled import anchor

_OF_PLACEMENT = ("placement", "ranks", "timeline")
_OF_WAITS = ("timeline", "communication", "tree")
_OF_MEMORY = ("memory_leak", "memory_imbalance", "memory_at_kill")
_EVIDENCE = {
    **dict.fromkeys(("shared_cpus", "too_many_threads", "descheduled", "slow_node"), _OF_PLACEMENT),
    **dict.fromkeys(("late_sender", "late_receiver", "collective_wait"), _OF_WAITS),
    **dict.fromkeys(("numa_span", "missing_ranks"), ("placement",)),
    **dict.fromkeys(_OF_MEMORY, ("memory",)),
    "hot_code": ("samples", "stacks"),
    "tiny_messages": ("communication", "tree"),
    "short_regions": ("tree",),
    "dead_ranks": ("timeline", "tree", "placement"),
    "failed_ranks": ("placement",),
    "dropped_data": ("timeline", "details"),
}
_USUAL_EVIDENCE = ("ranks", "timeline", "tree")
# A profile cannot tell the run time that these cost, so each shows its own measure.
_WITHOUT_COST: dict[str, tuple[Callable[[dict[str, Any]], str], str]] = {
    **dict.fromkeys(_OF_MEMORY, (lambda it: size(it["bytes"]), "on one rank")),
    "hot_code": (lambda it: percent(it["share"]), "of the CPU time"),
    "gpu_idle": (lambda it: f"{it['utilization']:.0f}%", "of the time busy"),
    "gpu_memory": (lambda it: percent(it["peak_device_bytes"] / it["memory_bytes"]), "full"),
    "gpu_shared": (lambda it: count(it["most_ranks"]), "ranks on one GPU"),
    "gpu_imbalance": (
        lambda it: duration(it["rank_max_seconds"] - it["rank_mean_seconds"]),
        "over the mean",
    ),
    "numa_span": (lambda it: count(it["numa_nodes"]), "NUMA nodes"),
    "missing_ranks": (lambda it: count(it["ranks"]), "without data"),
}
_MOST_EFFICIENCIES = 200
_GOOD, _FAIR = 0.8, 0.6


def cost_of(finding: Finding, whole: Efficiency | None) -> tuple[str, str]:
    """A figure, and the words under it."""
    if finding.seconds is None:
        figure, words = _WITHOUT_COST[finding.kind]
        return figure(finding.values | {"ranks": len(finding.ranks)}), words
    if finding.seconds == 0:
        return "0 s", "costs no run time"
    if not whole or finding.seconds >= whole.seconds:
        return duration(finding.seconds), "the whole run"
    return duration(finding.seconds), f"{percent(finding.seconds / whole.seconds)} of the run"


def card(run: Run, finding: Finding, titles: Mapping[str, str]) -> dict[str, Any]:
    places: tuple[str, ...] = _EVIDENCE.get(finding.kind, _USUAL_EVIDENCE)
    if finding.kind == "imbalance" or ("function" in finding.values and "memory" not in places):
        places = (*places, "samples")
    file, line = finding.values.get("file") or "", finding.values.get("line") or 0
    is_listed = "source" in titles and (file, line) in run.listed_lines
    return {
        "line": is_listed and (anchor(file, line), f"{os.path.basename(file)}:{line}"),
        "finding": finding,
        "kind": kind_title(finding.kind),
        "cost": cost_of(finding, run.diagnosis.efficiency),
        "region": run.region_id(finding.region),
        "links": {id: titles[id] for id in places if id in titles},
    }


def findings(run: Run, titles: Mapping[str, str]) -> Section:
    """`titles` are those of the page's other sections, by id."""
    notes = run.diagnosis.notes + ranked_notes(run.results.notes)
    if run.options.is_filtered:
        notes.append("Findings and efficiencies are of the whole run, whatever the filters.")
    cards = [card(run, finding, titles) for finding in run.diagnosis.findings]
    lead = "What slowed the run down, the costliest first." if cards else ""
    return Section("findings", "Findings", lead, [Custom("findings.html", cards)], notes)


def meter(fraction: float | None) -> Cell:
    share = fraction or 0
    tone = "good" if share >= _GOOD else "fair" if share >= _FAIR else "bad"
    return number(fraction, "{:.0%}".format, bar=share, tone=tone)


def efficiencies(run: Run) -> Section | None:
    whole = run.diagnosis.efficiency
    if not whole or whole.ranks < 2:
        return None
    regions = [e for e in run.diagnosis.region_efficiencies if run.region_id(e.region) is not None]
    headings = [
        Heading("Region", "with those inside it", is_text=True),
        Heading("Ranks"),
        Heading("Time", "longest rank"),
        Heading("Parallel", "product of the next two"),
        Heading("Load balance", "mean / longest useful time"),
        Heading("Communication", "longest useful / elapsed time"),
    ]
    rows = [
        [
            Cell("The run after start-up") if row.region is None else run.region_cell(row.region),
            number(row.ranks, count),
            number(row.seconds, duration),
            *map(meter, (row.parallel, row.load_balance, row.communication)),
        ]
        for row in (whole, *regions[:_MOST_EFFICIENCIES])
    ]
    notes = [f"The {_MOST_EFFICIENCIES} longest of {len(regions):,} regions."]
    lead = (
        "Useful time is the main thread's time outside MPI calls. A low load balance means uneven "
        "work. Low communication efficiency means that even the busiest rank waits or transfers."
    )
    table = Table("Efficiencies", headings, rows, shows_title=False)
    is_cut = len(regions) > _MOST_EFFICIENCIES
    return Section("efficiency", "Efficiency", lead, [table], notes * is_cut)
