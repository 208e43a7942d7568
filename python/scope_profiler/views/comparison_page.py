"""The page of several runs. The first is the baseline."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis import Change, Comparison, compare
from ..base.errors import NoDataError
from ..base.words import counted, duration, listed
from ..format.tables import ROOT_REGION, Rows
from ..model.blocks import Block, Cards, Cell, Column, Fact, Facts, Note, Section, Table, Tone
from ..model.plots import Axis, Chart, Curves, Series
from .comparison import setting_words
from .findings import card, meter
from .page import MAIN_COLORS, OF_THE_REST, Page, describe_filters, region_colors
from .run import Run
from .scaling import scaling_section, size_of

_MOST_REGIONS = 300
_MOST_FINDINGS = 3
_NOTABLE_PERCENT = 5
_REST = "other regions"


def _change(change: Change | None) -> Cell:
    if change is None or change.pct is None:
        return Cell(
            None, text=change.status if change and change.status in ("new", "gone") else None
        )
    tone: Tone = "" if abs(change.pct) < _NOTABLE_PERCENT else "bad" if change.pct > 0 else "good"
    factor = 1 + change.pct / 100
    text = f"{factor:,.0f} \N{MULTIPLICATION SIGN}" if factor >= 10 else None
    return Cell(change.pct, text=text, tone=tone)


def _runs(runs: list[Run], comparisons: list[Comparison], links: list[str]) -> Section:
    changes = [Cell(None, text="baseline"), *(_change(it.wall_time) for it in comparisons)]
    rows = []
    for run, change, link in zip(runs, changes, links, strict=True):
        whole, results = run.diagnosis.efficiency, run.results
        threads = results.metadata.get("omp_num_threads") and size_of(run, "omp_num_threads")
        rows.append(
            [
                *(
                    Cell(run.label, link=link),
                    results.num_ranks,
                    threads or None,
                    results.num_nodes,
                ),
                run.wall_seconds,
                change if run.state == "finished" else Cell(None, text=run.state, tone="bad"),
                *(meter(getattr(whole, name, None)) for name in ("parallel", "load_balance")),
                run.diagnosis.mpi_share,
            ]
        )
    columns = [
        Column("run", 0),
        Column("ranks", 1, "count"),
        Column("threads", 2, "count", "per rank"),
        Column("nodes", 3, "count"),
        Column("wall time", 4, "s", has_bar=True),
        Column("change", 5, "+%", "from the first"),
        Column("parallel efficiency", 6, "share", has_bar=True),
        Column("load balance", 7, "share", has_bar=True),
        Column("in MPI", 8, "share", "and polling"),
    ]
    lead = "A run's name leads to its own report, a file beside this one." if any(links) else ""
    return Section("runs", "Runs", [Table("Runs", columns, rows)], lead)


def _findings(runs: list[Run]) -> Section:
    blocks: list[Block] = []
    for run in runs:
        found, notes = run.diagnosis.findings, run.diagnosis.notes
        cards = [card(finding, run.diagnosis.efficiency) for finding in found[:_MOST_FINDINGS]]
        if cards:
            blocks.append(Cards([it._replace(sections=()) for it in cards], run.label))
        if len(found) > len(cards):
            notes = [f"{counted(len(found) - len(cards), 'more finding')}.", *notes]
        blocks += (Note(f"{run.label}: {note}") for note in notes)
    clean = [run.label for run in runs if not run.diagnosis.findings]
    lead = f"No single cause of lost time stands out in {listed(clean, 8)}." if clean else ""
    return Section("findings", "Findings", blocks, lead)


def _own_times(runs: list[Run]) -> tuple[dict[str, Rows], dict[str, str]]:
    """By region, its own seconds per rank in each run; and its color, the longest first."""
    seconds, is_waiting = dict[str, Rows](), dict[str, bool]()
    for column, run in enumerate(runs):
        totals = run.view.regions
        for name, own in zip(totals.names, np.nan_to_num(totals.exclusive), strict=True):
            seconds.setdefault(name, np.zeros(len(runs)))[column] = own / len(run.view.ranks)
        is_waiting |= zip(totals.names, run.view.is_waiting[totals.region_ids], strict=True)
    sums = np.array([times.sum() for times in seconds.values()])
    return seconds, region_colors(list(seconds), sums, np.array([*is_waiting.values()]))


def _breakdown(runs: list[Run], seconds: dict[str, Rows], colors: dict[str, str]) -> Chart:
    main = [name for name, color in colors.items() if color in MAIN_COLORS or name == ROOT_REGION]
    rest = sum((it for name, it in seconds.items() if name not in main), np.zeros(len(runs)))
    series = [
        Series(name, times, range(len(runs)), "bars", [[f"{name}: {duration(t)}"] for t in times])
        for name, times in [*((name, seconds[name]) for name in main), (_REST, rest)]
        if times.any()
    ]
    x, y = Axis("own time, mean of ranks", "s"), Axis(labels=[run.label for run in runs])
    return Chart("Where the time goes", {"Own time": Curves(series, x, y)})


def _regions(runs: list[Run], comparisons: list[Comparison]) -> Iterator[Block]:
    changes = [{change.region: change for change in each.changes} for each in comparisons]
    rows: list[list[Any]] = []
    for name in dict.fromkeys(name for each in changes for name in each):
        own = [each.get(name) for each in changes]
        rows.append([name, own[0] and own[0].baseline])
        rows[-1] += (value for it in own for value in (it and it.candidate, _change(it)))
    if not rows:
        raise NoDataError("no run has a region that passes the filters")
    rows.sort(key=lambda row: -np.ptp([time or 0 for time in (row[1], *row[2::2])]))
    columns = [Column("region", 0), Column(runs[0].label, 1, "s", "slowest rank", is_quoted=True)]
    for run in runs[1:]:
        columns.append(Column(run.label, len(columns), "s", "slowest rank", is_quoted=True))
        columns.append(Column("change", len(columns), "+%"))
    title = "Time with the regions inside, the largest difference first"
    yield Table(title, columns, rows[:_MOST_REGIONS])
    for run in runs:
        if run.unfinished:
            yield Note(
                f"{run.label} did not finish: its open calls last until it was last heard from."
            )
        if run.state == "failed":
            yield Note(f"{run.label} failed, and may have done less.")
    if len(rows) > _MOST_REGIONS:
        yield Note(f"The {_MOST_REGIONS} of {len(rows):,} regions that differ most.")
    yield Note(
        "Each run counts alone. scope-profiler diff tells a change from noise, given repeated runs."
    )


def _environment(runs: list[Run], comparisons: list[Comparison]) -> Section:
    rows = [
        (
            change.name,
            run.label,
            *(setting_words(it) or None for it in (change.baseline, change.candidate)),
        )
        for run, comparison in zip(runs[1:], comparisons, strict=True)
        for change in comparison.environment
    ]
    headings = "setting", "run", f"in {runs[0].label}", "in that run"
    columns = [Column(heading, at) for at, heading in enumerate(headings)]
    table = Table("Environment", columns, sorted(rows, key=lambda row: row[0]))
    lead = "What differs from the first run. Of modules and hosts, only those that the other lacks."
    same = "The runs agree in their modules, CPUs, pinning and options."
    return Section("environment", "Environment", [table], lead if rows else same)


def _facts(runs: list[Run]) -> Iterator[Fact]:
    yield Fact("{} runs", len(runs), "count")
    finished = (run for run in runs if run.state == "finished")
    times = [(run.wall_seconds, run.label) for run in finished if run.wall_seconds]
    if len(times) > 1:
        for (seconds, label), word in ((min(times), "quickest"), (max(times), "slowest")):
            yield Fact(f"{{}} the {word}: {label}", seconds, "s")
        factor = max(times)[0] / min(times)[0]
        yield Fact("{} slowest over quickest", f"{factor:.2f} \N{MULTIPLICATION SIGN}")


def comparison_page(runs: list[Run], links: list[str]) -> Page:
    """`links` are the addresses of the runs' own pages, or empty texts."""
    options = runs[0].options
    chosen: dict[str, Any] = {key: getattr(options, key) for key in ("include", "exclude", "ranks")}
    comparisons = [compare(runs[0].results, run.results, "rank_max", **chosen) for run in runs[1:]]
    blocks, (seconds, colors) = list(_regions(runs, comparisons)), _own_times(runs)
    if options.has_charts and any(times.any() for times in seconds.values()):
        blocks.insert(0, _breakdown(runs, seconds, colors))
    sections = [
        *(_runs(runs, comparisons, links), _findings(runs), Section("regions", "Regions", blocks)),
        *(scaling_section(runs) if options.has_charts else ()),
        _environment(runs, comparisons),
    ]
    subtitle = " · ".join([listed([run.label for run in runs], 8), *describe_filters(options)])
    header, colors = [Facts("", list(_facts(runs)))], {_REST: OF_THE_REST} | colors
    return Page(f"Comparison of {len(runs)} runs", subtitle, header, sections, colors)
