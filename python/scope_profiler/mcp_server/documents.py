"""The documents of `inspect`, `diff` and `watch`, under the keys that the tools have."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib import import_module
from typing import Any, NoReturn

from ..analysis import Change, Comparison
from ..analysis.selection import Selection
from ..base.words import number_list
from ..cli import inspect
from ..cli.inspect.view import Document, View
from ..cli.watch import view_document
from ..model.endings import run_state
from ..model.job import View as JobView
from ..results.profile import ProfilingResults
from .bounds import MOST_ITEMS

_METADATA = {
    "run": (
        *("timestamp", "command", "job_id", "step_id", "job_name", "start_time_ns"),
        *("finalize_time_ns", "scope_profiler_version", "python_version"),
    ),
    "system": ("platform", "chip_information", "cpu_model", "mpi_version", "modules"),
    "parallelism": ("mpi_size", "num_nodes", "omp_num_threads", "total_cores"),
}
_OF_FINDINGS = ("findings", "overview", "samples", "memory")
_RANKS_PER_GROUP = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(re.sub(r"^argument (-\w/)?--", "", message))


def parsed(
    add_arguments: Callable[[argparse.ArgumentParser], None], *operands: str, **options: Any
) -> argparse.Namespace:
    """A command's own defaults and checks, for options that come as values."""
    parser, words = _Parser(add_help=False), []
    add_arguments(parser)
    for name, value in options.items():
        values = value if isinstance(value, list | tuple | range) else [value] * (value is not None)
        words += [f"--{name}={item}" for item in values]
    return parser.parse_args([*words, "--", *operands])


def count(top_n: int | None) -> int:
    if top_n is not None and top_n < 0:
        raise ValueError(f"top_n must be at least 1, or null for as many as fit, not {top_n}")
    return min(top_n or MOST_ITEMS, MOST_ITEMS)


def view_of(results: ProfilingResults, top_n: int | None, **options: Any) -> View:
    return View(results, parsed(inspect.add_arguments, "-", top=count(top_n), **options))


def _sections(view: View, *names: str) -> Document:
    document: Document = {}
    for name in inspect.SECTIONS:
        if name in names:
            document |= import_module(f"{inspect.__name__}.{name}").describe(view)
    return document


def headline(results: ProfilingResults) -> Document:
    selection = Selection(results)
    return {
        "file_path": str(results.file_path),
        "label": results.display_label,
        "state": run_state(selection.tables.rank_info),
        "num_ranks": results.num_ranks,
        "num_regions": len(selection.names),
        "total_time_seconds": results.total_time,
        "wall_clock_seconds": results.total_time,
    }


def side(runs: list[ProfilingResults], mean_seconds: float | None) -> Document:
    times = dict.fromkeys(("total_time_seconds", "wall_clock_seconds"), mean_seconds)
    return headline(runs[0]) | times | {"num_runs": len(runs)}


def findings(view: View) -> Document:
    head = headline(view.results)
    document = _sections(view, *_OF_FINDINGS)
    del document["region_efficiencies"][view.arguments.top :]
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


def inspection(view: View, full_metadata: bool) -> Document:
    document = _sections(view, "regions", "counters", "gpu")
    rows = document.pop("regions")
    regions = {
        "sort": view.arguments.sort,
        "returned": len(rows),
        "total_matching_filter": len(rows) + document.pop("regions_left_out"),
        "items": list(map(_region, rows)),
    }
    likwid = [group for group in document["counter_groups"] if group["backend"] == "likwid"]
    metadata = _metadata(view.results, full_metadata)
    own = {"regions": regions, "metadata": metadata, "likwid": likwid or None}
    return headline(view.results) | own | document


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
