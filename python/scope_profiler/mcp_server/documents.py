"""The documents of `inspect`, `diff` and `watch`, under the keys that the tools have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..analysis import Change, Comparison
from ..base.words import number_list
from ..cli.filters import chosen_ranks
from ..cli.watch import view_document
from ..model.endings import run_state
from ..model.job import View as JobView
from ..render.documents import Document, as_document
from ..results.profile import ProfilingResults
from ..views.run import Options, Run
from ..views.sections import OF_CODE, OF_REGIONS, sections_of
from .bounds import MOST_ITEMS

_METADATA = {
    "run": (
        *("timestamp", "command", "job_id", "step_id", "job_name", "start_time_ns"),
        *("finalize_time_ns", "scope_profiler_version", "python_version"),
    ),
    "system": ("platform", "chip_information", "cpu_model", "mpi_version", "modules"),
    "parallelism": ("mpi_size", "num_nodes", "omp_num_threads", "total_cores"),
}
_RANKS_PER_GROUP = 2


def count(top_n: int | None) -> int:
    if top_n is not None and top_n < 0:
        raise ValueError(f"top_n must be at least 1, or null for as many as fit, not {top_n}")
    return min(top_n or MOST_ITEMS, MOST_ITEMS)


def options_of(
    num_ranks: int,
    top_n: int | None,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    ranks: list[int] | None = None,
    **others: Any,
) -> Options:
    """An empty list is no filter. Raises ValueError or CommandError for a wrong choice."""
    spans = [[range(rank, rank + 1) for rank in ranks]] if ranks else None
    filters: dict[str, Any] = {"include": include or None, "exclude": exclude or None}
    return Options(count(top_n), ranks=chosen_ranks(spans, num_ranks), **filters, **others)


def run_of(results: ProfilingResults, *choices: Any, **others: Any) -> Run:
    """Takes what options_of() does."""
    return Run(results, options_of(results.num_ranks, *choices, **others))


def headline(results: ProfilingResults) -> Document:
    return {
        "file_path": str(results.file_path),
        "label": results.display_label,
        "state": run_state(results.view.tables.rank_info),
        "num_ranks": results.num_ranks,
        "num_regions": len(results.view.names),
        "total_time_seconds": results.total_time,
        "wall_clock_seconds": results.total_time,
    }


def side(runs: list[ProfilingResults], mean_seconds: float | None) -> Document:
    times = dict.fromkeys(("total_time_seconds", "wall_clock_seconds"), mean_seconds)
    return headline(runs[0]) | times | {"num_runs": len(runs)}


def findings(run: Run) -> Document:
    head = headline(run.results)
    document = as_document(sections_of(run, ["findings", "overview", *OF_CODE]))
    del document["region_efficiencies"][run.options.top :]
    return head | document | head | {"state": document["state"]}  # which may be "running"


def _metadata(results: ProfilingResults, is_full: bool) -> Document:
    sizes = {"mpi_size": results.num_ranks, "num_nodes": results.num_nodes}
    rest = sizes | dict(sorted(results.metadata.items()))
    groups = {
        group: {key: rest.pop(key) for key in keys if key in rest}
        for group, keys in _METADATA.items()
    }
    return groups | ({"other": rest} if is_full else {})


def _region(row: Document) -> Document:
    renamed = {"ranks": "num_ranks", "imbalance_pct": "imbalance"}
    return {renamed.get(key, key.removesuffix("_seconds")): value for key, value in row.items()}


def inspection(run: Run, full_metadata: bool) -> Document:
    document = as_document(sections_of(run, ["regions", *OF_REGIONS]))
    rows = document.pop("regions")
    regions = {
        "sort": run.options.sort,
        "returned": len(rows),
        "total_matching_filter": len(rows) + document.pop("regions_left_out"),
        "items": list(map(_region, rows)),
    }
    likwid = [group for group in document["counter_groups"] if group["backend"] == "likwid"]
    metadata = _metadata(run.results, full_metadata)
    own = {"regions": regions, "metadata": metadata, "likwid": likwid or None}
    return headline(run.results) | own | document


def _rows(changes: Sequence[Change], most: int) -> list[Document]:
    keys = "baseline", "candidate", "delta", "pct", "noise", "status"
    return [{"name": c.region} | {key: getattr(c, key) for key in keys} for c in changes[:most]]


def _overall(wall: Change) -> Document:
    return {
        "absolute_diff_seconds": wall.delta,
        "relative_change_pct": wall.pct,
        "speedup": wall.baseline / wall.candidate if wall.baseline and wall.candidate else None,
        "faster": None if wall.delta is None else wall.status == "better",
        "noise_seconds": wall.noise,
    }


def differences(comparison: Comparison, threshold_pct: float, most: int) -> Document:
    worse, better = comparison.regressions(threshold_pct), comparison.improvements(threshold_pct)
    rows = _rows(comparison.changes, most)
    return {
        "overall": _overall(comparison.wall_time),
        "metric": comparison.metrics[0].key,
        "threshold_pct": threshold_pct,
        "regions": {"returned": len(rows), "total": len(comparison.changes), "items": rows},
        "num_regressions": len(worse),
        "regressions": _rows(worse, most),
        "num_improvements": len(better),
        "improvements": _rows(better, most),
        "environment": [asdict(change) for change in comparison.environment],
        "notes": comparison.notes,
    }


def job(view: JobView, most: int) -> Document:
    """The ranks of a group are alike, so the first ones stand for it."""
    document = view_document(view)
    by_number = {rank["rank"]: rank for rank in document["ranks"]}
    groups = document["groups"][:most]
    for group in groups:
        group |= {"num_ranks": len(group["ranks"]), "rank_list": number_list(group["ranks"])}
    return document | {
        "num_ranks": len(by_number),
        "num_groups": len(document["groups"]),
        "groups": groups,
        "ranks": [by_number[n] for group in groups for n in group["ranks"][:_RANKS_PER_GROUP]],
    }
