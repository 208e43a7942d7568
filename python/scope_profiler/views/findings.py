"""The diagnosis: the findings, the run in a line, and its efficiencies. All are of all ranks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from operator import attrgetter

from ..analysis import Efficiency, Finding
from ..base.filters import is_chosen
from ..base.words import counted, duration, name_ranks
from ..measurements import MEASUREMENTS
from ..model.blocks import (
    Block,
    Card,
    Cards,
    Cell,
    Column,
    Fact,
    Facts,
    Figures,
    Note,
    Section,
    Table,
    Tone,
)
from ..model.findings import ranked_notes
from .run import Run

_NEVER_HIDDEN = ("dead_ranks", "failed_ranks", "missing_ranks")
_OF_PLACEMENT = ("placement", "ranks", "timeline")
_OF_WAITS = ("timeline", "communication", "tree")
_USUAL_EVIDENCE = ("ranks", "timeline", "tree")
# By kind, the sections that hold the evidence. A measurement's findings have it in its section.
_EVIDENCE = {
    **{
        kind: (it.__name__.rpartition(".")[2],)
        for it in MEASUREMENTS
        for kind in getattr(it, "FIGURES", ())
    },
    **dict.fromkeys(("shared_cpus", "too_many_threads", "descheduled", "slow_node"), _OF_PLACEMENT),
    **dict.fromkeys(("late_sender", "late_receiver", "collective_wait"), _OF_WAITS),
    **dict.fromkeys(("numa_span", "missing_ranks", "failed_ranks"), ("placement",)),
    "imbalance": (*_USUAL_EVIDENCE, "samples"),
    "hot_code": ("samples", "stacks"),
    "tiny_messages": ("communication", "tree"),
    "short_regions": ("tree",),
    "dead_ranks": ("timeline", "tree", "placement"),
    "dropped_data": ("timeline", "details"),
}
_FIGURES: Figures = {
    "numa_span": lambda it: Fact("{} NUMA nodes", it["numa_nodes"], "count"),
    "missing_ranks": lambda it: Fact("{} without data", it["ranks"], "count"),
    **{kind: figure for it in MEASUREMENTS for kind, figure in getattr(it, "FIGURES", {}).items()},
}
_GOOD, _FAIR = 0.8, 0.6


def _cost(finding: Finding, whole: Efficiency | None) -> tuple[Fact, str]:
    """As a page's figure, and as text."""
    if (seconds := finding.seconds) is None:
        values, figure = finding.values | {"ranks": len(finding.ranks)}, _FIGURES.get(finding.kind)
        return figure(values) if figure else Fact("{} cost unknown", None), ""
    if seconds == 0:
        return Fact("{} costs no run time", "0 s"), "costs no run time"
    if not whole or seconds >= whole.seconds:
        return Fact("{} the whole run", seconds, "s"), f"costs the whole run, {duration(seconds)}"
    share = f"{seconds / whole.seconds:.0%} of the run"
    return Fact(f"{{}} {share}", seconds, "s"), f"costs {duration(seconds)}, {share}"


def card(finding: Finding, whole: Efficiency | None) -> Card:
    sections = _EVIDENCE.get(finding.kind, _USUAL_EVIDENCE)
    if "function" in finding.values and not {"memory", "samples"}.intersection(sections):
        sections = (*sections, "samples")
    return Card(finding, *_cost(finding, whole), sections)


def _is_chosen(run: Run, region: str | None) -> bool:
    return region is None or is_chosen(region, run.options.include, run.options.exclude)


def _passes(run: Run, finding: Finding) -> bool:
    ranks = run.options.ranks
    has_rank = not ranks or not finding.ranks or not set(ranks).isdisjoint(finding.ranks)
    return finding.kind in _NEVER_HIDDEN or (has_rank and _is_chosen(run, finding.region))


def findings(run: Run) -> Iterator[Section]:
    """Text hides those that the filters do not pass, and a page has all."""
    diagnosis, is_page = run.diagnosis, run.options.is_page
    shown = [finding for finding in diagnosis.findings if is_page or _passes(run, finding)]
    notes = diagnosis.notes + ranked_notes(run.results.notes)
    if hidden := len(diagnosis.findings) - len(shown):
        notes.append(f"The filters hide {counted(hidden, 'finding')} on other regions or ranks.")
    if is_page and run.options.is_filtered:
        notes.append("Findings and efficiencies are of the whole run, whatever the filters.")
    blocks: list[Block] = [Cards([card(finding, diagnosis.efficiency) for finding in shown])]
    if not shown and not is_page:
        blocks = [Note("No findings so far." if run.running_ranks else "No findings.", "bold")]
    blocks += (Note(note if is_page else f"Note: {note}") for note in notes)
    lead = "What slowed the run down, the costliest first." if shown else ""
    data = {"findings": list(map(vars, shown)), "notes": notes}
    yield Section("findings", "Findings", blocks, lead, data)


def facts(run: Run) -> Iterator[Fact]:
    results, whole = run.results, run.diagnosis.efficiency
    nodes = f" on {counted(results.num_nodes, 'node')}" if results.num_nodes else ""
    yield Fact(
        f"{{}} rank{'' if results.num_ranks == 1 else 's'}{nodes}", results.num_ranks, "count"
    )
    if run.wall_seconds is not None:
        words = "wall time at least {}" if run.unfinished else "wall time {}"
        yield Fact(words, run.wall_seconds, "s")
    if run.running_ranks:
        yield Fact("{} still running", name_ranks(run.running_ranks))
    if run.state == "failed":
        yield Fact("{} with an error", "failed")
    if (dead := run.unfinished - len(run.running_ranks)) > 0:
        yield Fact("{} did not finish", dead, "count")
    if run.unfinished or not whole:
        return
    if run.diagnosis.mpi_share is not None:
        yield Fact("{} after start-up", whole.seconds, "s")
        yield Fact("{} of that in MPI calls and polling", run.diagnosis.mpi_share, "share")
    if run.options.is_page and whole.ranks > 1 and whole.parallel is not None:
        yield Fact("{} parallel efficiency", whole.parallel, "share")
        yield Fact("{} load balance", whole.load_balance, "share")


def meter(fraction: float | None) -> Cell:
    share = fraction or 0
    tone: Tone = "good" if share >= _GOOD else "fair" if share >= _FAIR else "bad"
    return Cell(fraction, tone="" if fraction is None else tone)


def efficiencies(run: Run) -> Iterator[Section]:
    if not (whole := run.diagnosis.efficiency) or whole.ranks < 2:
        return
    regions = [it for it in run.diagnosis.region_efficiencies if _is_chosen(run, it.region)]
    most, run_name = 200 if run.options.is_page else 8, Cell(None, text="the run after start-up")
    columns = [
        Column("efficiency of", lambda it: run_name if it is whole else it.region, "region"),
        Column("ranks", attrgetter("ranks"), "count", "compared"),
        Column("time", attrgetter("seconds"), "s", "max of ranks"),
        Column("parallel", lambda it: meter(it.parallel), "share", has_bar=True),
        Column("load balance", lambda it: meter(it.load_balance), "share", has_bar=True),
        Column("communication", lambda it: meter(it.communication), "share", has_bar=True),
    ]
    blocks: list[Block] = [Table("Efficiency", columns, [whole, *regions[:most]], "over all ranks")]
    if run.options.is_page and len(regions) > most:
        blocks.append(Note(f"The {most} longest of {len(regions):,} regions."))
    lead = (
        "Useful time is the main thread's time outside MPI calls. Load balance is its mean over "
        "its maximum: a low one means uneven work. Communication is that maximum over the elapsed "
        "time: a low one means that even the busiest rank waits or transfers. Parallel efficiency "
        "is their product. A region includes those inside it."
    )
    yield Section("efficiency", "Efficiency", blocks, lead, {})


def overview(run: Run) -> Iterator[Section]:
    results, diagnosis, ranks = run.results, run.diagnosis, run.options.ranks
    regions = (it for it in diagnosis.region_efficiencies if _is_chosen(run, it.region))
    data = {
        "label": results.label,
        "command": results.metadata.get("command"),
        "state": run.state,
        "running_ranks": run.running_ranks,
        "num_ranks": results.num_ranks,
        "num_nodes": results.num_nodes,
        "selected_ranks": None if ranks is None else sorted(ranks),
        "wall_clock_seconds": results.total_time,
        "mpi_share": diagnosis.mpi_share,
        "efficiency": asdict(diagnosis.efficiency) if diagnosis.efficiency else None,
        "region_efficiencies": list(map(asdict, regions)),
    }
    title = str(data["label"] or data["command"] or "Run")
    yield Section("overview", "Overview", [Facts(title, list(facts(run)))], data=data)
    yield from efficiencies(run)
