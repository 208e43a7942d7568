"""The page of one run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...base.errors import NoDataError
from ...base.words import counted, name_ranks
from ...format.tables import ROOT_REGION
from .blocks import Custom, Page, Section, duration, percent
from .options import Options
from .run import Run
from .sections import (
    call_tree,
    communication,
    counters,
    findings,
    flame,
    gpu,
    memory,
    placement,
    ranks,
    samples,
    source,
    timeline,
)

# After the findings, in this order: what each is called if it is absent, and whether it is a chart.
SECTIONS: list[tuple[Callable[[Run], Section | None], str, bool]] = [
    (findings.efficiencies, "Efficiency", False),
    (call_tree.call_tree, "Call tree", False),
    (flame.flame, "Flame graph", True),
    (samples.hot_code, "Hot code", False),
    (samples.sampled_stacks, "Stacks", True),
    (memory.memory, "Memory", False),
    (timeline.timeline, "Timeline", True),
    (ranks.ranks, "Rank heatmap", True),
    (communication.communication, "Communication", False),
    (counters.counters, "Counters", False),
    (counters.roofline, "Roofline", True),
    (gpu.gpu, "GPU", False),
    (placement.placement, "Placement", False),
    (source.source, "Source", False),
]
_MOST_SHARES, _LEAST_SHARE = 8, 0.005


def describe_filters(options: Options) -> Iterator[str]:
    if options.ranks is not None:
        yield f"only {name_ranks(sorted(options.ranks))}"
    if options.include is not None:
        yield f"only regions that match {' or '.join(options.include)}"
    if options.exclude is not None:
        yield f"no regions that match {' or '.join(options.exclude)}"
    if options.files:
        yield f"only lines in {' or '.join(options.files)}"
    if options.exclude_files:
        yield f"no lines in {' or '.join(options.exclude_files)}"


def wall_time(run: Run) -> float | None:
    seconds = run.results.total_time
    return seconds if seconds is not None and seconds >= 0 else None


def _facts(run: Run) -> Iterator[tuple[str, str]]:
    results, diagnosis = run.results, run.diagnosis
    if (seconds := wall_time(run)) is not None:
        yield duration(seconds), "wall time" + ", at least" * (run.unfinished > 0)
    nodes = f" on {counted(results.num_nodes, 'node')}" if results.num_nodes else ""
    yield f"{results.num_ranks:,}", f"rank{'s' * (results.num_ranks != 1)}{nodes}"
    if running := len(diagnosis.running_ranks):
        yield f"{running:,}", "still running"
    if run.state == "failed":
        yield "failed", "the job ended with an error"
    if run.unfinished > running:
        yield f"{run.unfinished - running:,}", "did not finish"
        return
    if (whole := diagnosis.efficiency) and whole.ranks > 1:
        for value, name in (
            (whole.parallel, "parallel efficiency"),
            (whole.load_balance, "load balance"),
        ):
            if value is not None:
                yield f"{value:.0%}", name
    if diagnosis.mpi_share is not None:
        yield percent(diagnosis.mpi_share), "in MPI after start-up"


def _shares(run: Run) -> list[dict[str, Any]]:
    """The regions with the most own time, and the rest."""
    selection = run.selection
    own = selection.by_region.own * selection.is_shown
    shares = own / (own.sum() or 1)
    regions = [r for r in (-own).argsort()[:_MOST_SHARES].tolist() if shares[r] >= _LEAST_SHARE]
    parts = [{"region": r, "name": selection.names[r], "share": shares[r]} for r in regions]
    for part in parts:
        if part["name"] == ROOT_REGION:
            part["name"] = "outside all regions" + ", with start-up" * (
                run.diagnosis.mpi_share is not None
            )
    if (rest := shares.sum() - shares[regions].sum()) >= _LEAST_SHARE:
        parts.append({"region": None, "name": "other regions", "share": rest})
    return parts


def _details(run: Run, absent: dict[str, str]) -> Section:
    metadata = {key: str(value) for key, value in sorted(run.results.metadata.items())}
    if path := run.results.file_path:
        metadata = {"profile": path.name} | metadata
    data = {"absent": absent, "metadata": metadata}
    return Section("details", "Details", "", [Custom("details.html", data)])


def _sections(run: Run) -> tuple[list[Section], dict[str, str]]:
    """And why each of the others is absent."""
    sections, absent = [], {}
    for build, name, is_chart in SECTIONS:
        try:
            if (run.options.include_charts or not is_chart) and (section := build(run)):
                sections.append(section)
        except NoDataError as error:
            absent[name] = str(error)
    return sections, absent


def run_page(run: Run) -> Page:
    """Raises NoDataError if the run has no region that passes the filters, and no findings."""
    if run.options.is_filtered or not run.diagnosis.findings:
        run.selection.regions  # noqa: B018 (it raises)
    sections, absent = _sections(run)
    sections.append(_details(run, absent))
    first = findings.findings(run, {section.id: section.title for section in sections})
    metadata = run.results.metadata
    job = metadata.get("job_id") and f"job {metadata['job_id']}"
    started = str(metadata.get("timestamp", "")).replace("T", " ").replace("Z", " UTC")
    words = metadata.get("command"), job, started, *describe_filters(run.options)
    subtitle = " · ".join(str(word) for word in words if word)
    return Page(
        run.label, subtitle, list(_facts(run)), [first, *sections], run.colors, _shares(run)
    )
