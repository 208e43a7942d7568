"""What the command and the functions share: back ends, filters, and files of data."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from ...analysis.charts.selection import ChartSelection
from ...base.filters import as_patterns, as_ranks, as_tuple
from ...base.optional import require
from ...base.output_files import replacing
from ...base.words import one_of
from ...export.table_files import write_table
from ...results.labels import labels_of, root_runs
from ...results.profile import ProfilingResults
from .kinds import KINDS
from .scene import Scene

BACKENDS = ("matplotlib", "plotly")
DATA_FORMATS = ("csv", "json", "parquet")

Options = Mapping[str, Any]


def load_backend(name: str) -> Any:
    """A module with SUFFIX, draw(), save(), show() and can_show()."""
    one_of(BACKENDS, name, "back end")
    require("matplotlib", "a plot")  # plotly's colours are its too
    require(name, f"the back end {name}")
    return import_module(f"{__package__}.{name}")


def select(
    data: ProfilingResults | Iterable[ProfilingResults], options: Options
) -> list[ChartSelection]:
    """None of them on a rank other than the root."""
    runs, ranks = root_runs(data), as_ranks(options.get("ranks"))
    filters = as_patterns(options.get("include")), as_patterns(options.get("exclude")), ranks
    labels = labels_of(runs, options.get("labels"))
    return [ChartSelection(run, *filters, label) for run, label in zip(runs, labels, strict=True)]


def variants(kind: str, options: Options, path: str) -> Iterator[tuple[Options, str]]:
    """Durations have a plot for each of `metrics`. Of several, each file is named for its own."""
    metrics = options.get("metrics") if kind == "durations" else None
    metrics = list(dict.fromkeys(as_tuple(metrics)))
    stem, suffix = os.path.splitext(path)
    for metric in metrics or [options.get("metric")]:
        yield {**options, "metric": metric}, f"{stem}_{metric}{suffix}" if metrics[1:] else path


def header(plot: str) -> dict[str, Any]:
    return {"format": "scope-profiler-plot-data", "format_version": 1, "plot": plot}


def write_json(document: object, path: str) -> None:
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1, default=list, allow_nan=False).encode() + b"\n")


def write_data(kind: str, scenes: Sequence[Scene], path: str, data_format: str) -> None:
    one_of(DATA_FORMATS, data_format, "data format")
    if data_format == "parquet" and not path.lower().endswith(".parquet"):
        raise ValueError(f"the name of a Parquet file ends in .parquet, unlike {path}")
    rows = [row for scene in scenes for row in scene.rows]
    if data_format == "json":
        notes = list(dict.fromkeys(note for scene in scenes for note in scene.notes))
        write_json(header(kind) | {KINDS[kind].key: rows, "notes": notes}, path)
    else:
        names = rows[0] if rows else ["region"]
        write_table(path, [{name: [row[name] for row in rows] for name in names}])
