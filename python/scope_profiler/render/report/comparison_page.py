"""The page of several runs. The first is the baseline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis import Change, Comparison, compare
from ...base.errors import NoDataError
from ...base.words import counted, listed
from ...format.tables import ROOT_REGION, Rows
from . import figures
from .blocks import (
    Cell,
    Chart,
    Custom,
    Heading,
    Page,
    Section,
    Table,
    count,
    duration,
    number,
    percent,
)
from .run import MAIN_COLORS, Run, region_colors
from .run_page import describe_filters, wall_time
from .scaling import scaling_section, threads_of
from .sections.findings import card, meter

_MOST_REGIONS = 300
_MOST_FINDINGS = 3
_NOTABLE_PERCENT = 5


def _change(change: Change | None) -> Cell:
    if change is None or change.pct is None:
        return Cell(change.status if change and change.status in ("new", "gone") else "\N{EN DASH}")
    tone = "" if abs(change.pct) < _NOTABLE_PERCENT else "bad" if change.pct > 0 else "good"
    text = f"{change.pct:+.0f}%".replace("-", "\N{MINUS SIGN}")
    if (factor := 1 + change.pct / 100) >= 10:
        text = f"{count(factor)} \N{MULTIPLICATION SIGN}"
    return Cell(text, change.pct, tone=tone)


def _runs(runs: list[Run], comparisons: list[Comparison], links: list[str]) -> Section:
    headings = [
        Heading("Run", is_text=True),
        *(Heading("Ranks"), Heading("Threads", "per rank"), Heading("Nodes")),
        *(Heading("Wall time"), Heading("Change", "from the first")),
        *(Heading("Parallel efficiency"), Heading("Load balance"), Heading("In MPI")),
    ]
    longest = max(wall_time(run) or 0 for run in runs) or 1
    changes = [Cell("baseline"), *(_change(comparison.wall_time) for comparison in comparisons)]
    rows = []
    for run, change, link in zip(runs, changes, links, strict=True):
        whole, results = run.diagnosis.efficiency, run.results
        rows.append(
            [
                Cell(run.label, link=link),
                *(
                    number(n, count)
                    for n in (results.num_ranks, threads_of(run), results.num_nodes)
                ),
                number(wall_time(run), duration, bar=(wall_time(run) or 0) / longest),
                change if run.state == "finished" else Cell(run.state, tone="bad"),
                *(meter(getattr(whole, name, None)) for name in ("parallel", "load_balance")),
                number(run.diagnosis.mpi_share, percent),
            ]
        )
    lead = "A run's name leads to its own report, a file beside this one." * any(links)
    return Section("runs", "Runs", lead, [Table("Runs", headings, rows, shows_title=False)])


def _findings(runs: list[Run]) -> Section:
    section = Section("findings", "Findings", "", [])
    for run in runs:
        found = run.diagnosis.findings
        if cards := [card(run, finding, {}) for finding in found[:_MOST_FINDINGS]]:
            section.blocks.extend([Custom("title.html", run.label), Custom("findings.html", cards)])
        if len(found) > len(cards):
            section.notes.append(
                f"{run.label}: {counted(len(found) - len(cards), 'more finding')}."
            )
        section.notes.extend(f"{run.label}: {note}" for note in run.diagnosis.notes)
    if clean := [run.label for run in runs if not run.diagnosis.findings]:
        return replace(
            section, lead=f"No single cause of lost time stands out in {listed(clean, 8)}."
        )
    return section


def _own_times(runs: list[Run]) -> tuple[list[str], Rows, Rows]:
    """The regions' names, whether each is an MPI call, and seconds per rank by region and run."""
    seconds: dict[str, Rows] = {}
    is_mpi: dict[str, bool] = {}
    for column, run in enumerate(runs):
        selection = run.selection
        for region in np.flatnonzero(selection.is_shown).tolist():
            name, own = selection.names[region], selection.by_region.own[region]
            seconds.setdefault(name, np.zeros(len(runs)))[column] = own / len(selection.ranks)
            is_mpi[name] = run.selection.tables.is_mpi[region]
    return (
        list(seconds),
        np.array([*is_mpi.values()]),
        np.reshape([*seconds.values()], (-1, len(runs))),
    )


def _breakdown(runs: list[Run], names: list[str], colors: list[str], seconds: Rows) -> Chart:
    is_named = np.isin(colors, list(MAIN_COLORS)) | np.array(
        [name == ROOT_REGION for name in names]
    )
    order = [id for id in np.argsort(-seconds.sum(axis=1)).tolist() if is_named[id]]
    parts = [(names[id], colors[id], seconds[id]) for id in order]
    parts.append(("other regions", "#d5dae1", seconds[~is_named].sum(axis=0)))
    factor, unit = figures.time_unit(seconds.sum(axis=0))
    traces = [
        {"type": "bar", "orientation": "h", "x": (times * factor).tolist(), "hoverinfo": "text"}
        | {"name": figures.label(name), "marker": {"color": color}}
        | {"hovertext": [f"{figures.plain_text(name)}: {duration(time)}" for time in times]}
        for name, color, times in parts
        if times.any()
    ]
    figure = figures.figure(
        traces,
        height=max(100 + 36 * len(runs), 90 + 20 * len(traces)),
        barmode="stack",
        showlegend=True,
        legend={"traceorder": "normal"},
        xaxis=figures.axis(f"own time, mean of ranks [{unit}]"),
        yaxis=figures.named_axis([run.label for run in runs], autorange="reversed"),
    )
    return Chart("Where the time goes", {"Own time": figure})


def _regions(runs: list[Run], comparisons: list[Comparison]) -> Section:
    changes = [{change.region: change for change in each.changes} for each in comparisons]
    times = {
        name: [changes[0][name].baseline if name in changes[0] else None]
        + [each[name].candidate if name in each else None for each in changes]
        for name in dict.fromkeys(name for each in changes for name in each)
    }
    if not times:
        raise NoDataError("no run has a region that passes the filters")
    by_spread = sorted(times, key=lambda name: -np.ptp([time or 0 for time in times[name]]))
    headings = [Heading("Region", is_text=True), Heading(runs[0].label, "slowest rank")]
    for run in runs[1:]:
        headings += [Heading(run.label, "slowest rank"), Heading("Change")]
    rows = []
    for name in by_spread[:_MOST_REGIONS]:
        rows.append([Cell(name), number(times[name][0], duration)])
        for time, each in zip(times[name][1:], changes, strict=True):
            rows[-1] += [number(time, duration), _change(each.get(name))]
    notes = [
        f"{run.label} did not finish: the table has its completed calls."
        for run in runs
        if run.unfinished
    ]
    notes += [
        f"{run.label} failed, and may have done less." for run in runs if run.state == "failed"
    ]
    if len(times) > len(rows):
        notes.append(f"The {len(rows)} of {len(times):,} regions that differ most.")
    notes.append(
        "Each run counts alone. scope-profiler diff tells a change from noise, given repeated runs."
    )
    table = Table("Time with the regions inside, the largest difference first", headings, rows)
    return Section("regions", "Regions", "", [table], notes)


def _environment(runs: list[Run], comparisons: list[Comparison]) -> Section:
    def words(values: list[str | None]) -> str:
        return (
            listed(["not set" if value is None else value for value in values], 8) or "\N{EN DASH}"
        )

    rows = [
        [
            Cell(change.name),
            Cell(run.label),
            Cell(words(change.baseline)),
            Cell(words(change.candidate)),
        ]
        for run, comparison in zip(runs[1:], comparisons, strict=True)
        for change in comparison.environment
    ]
    if not rows:
        lead = "The runs agree in their modules, CPUs, pinning and options."
        return Section("environment", "Environment", lead, [])
    names = "Setting", "Run", f"In {runs[0].label}", "In that run"
    rows.sort(key=lambda row: row[0].text)
    table = Table(
        "Environment", [Heading(name, is_text=True) for name in names], rows, shows_title=False
    )
    lead = "What differs from the first run. Of modules and hosts, only those that the other lacks."
    return Section("environment", "Environment", lead, [table])


def _facts(runs: list[Run]) -> Iterator[tuple[str, str]]:
    yield str(len(runs)), "runs"
    times = [
        (wall_time(run) or 0, run.label)
        for run in runs
        if wall_time(run) and run.state == "finished"
    ]
    if len(times) > 1:
        for (seconds, label), word in ((min(times), "quickest"), (max(times), "slowest")):
            yield duration(seconds), f"the {word}: {label}"
        yield (
            f"{max(times)[0] / min(times)[0]:.2f} \N{MULTIPLICATION SIGN}",
            "slowest over quickest",
        )


def comparison_page(runs: list[Run], links: list[str]) -> Page:
    """`links` are the addresses of the runs' own pages, or empty texts."""
    options = runs[0].options
    filters: dict[str, Any] = {
        key: getattr(options, key) for key in ("include", "exclude", "ranks")
    }
    comparisons = [compare(runs[0].results, run.results, "rank_max", **filters) for run in runs[1:]]
    regions = _regions(runs, comparisons)
    sections = [_runs(runs, comparisons, links), _findings(runs), regions]
    if options.include_charts:
        names, is_mpi, seconds = _own_times(runs)
        colors = region_colors(seconds.sum(axis=1), is_mpi, names)
        regions.blocks.insert(0, _breakdown(runs, names, colors, seconds))
        sections += filter(None, [scaling_section(runs, dict(zip(names, colors, strict=True)))])
    sections.append(_environment(runs, comparisons))
    subtitle = " · ".join([listed([run.label for run in runs], 8), *describe_filters(options)])
    return Page(f"Comparison of {len(runs)} runs", subtitle, list(_facts(runs)), sections)
