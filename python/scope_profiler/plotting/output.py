"""What the command and the functions share: back ends, filters, and files of data."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from .._optional import require
from .._overview import _distinct, _runs, run_names
from .._reader.formats import replacing
from .._regions import as_ranks
from .._results import ProfilingResults
from ..charts.selection import Selection
from ..export.table_files import write_table
from .kinds import KINDS
from .scene import Scene

BACKENDS = ("matplotlib", "plotly")
DATA_FORMATS = ("csv", "json", "parquet")

Options = Mapping[str, Any]


def load_backend(name: str) -> Any:
    """A module with SUFFIX, draw(), save(), show() and can_show()."""
    if name not in BACKENDS:
        raise ValueError(f"the back end {name!r} is not offered; there are: {', '.join(BACKENDS)}")
    require("matplotlib", "a plot")  # plotly's colours are its too
    require(name, f"the back end {name}")
    return import_module(f"{__package__}._{name}")


def select(
    data: ProfilingResults | Iterable[ProfilingResults], options: Options
) -> list[Selection]:
    """None of them on a rank other than the root."""
    runs, labels = _runs(data), options.get("labels")
    if runs and labels is not None and len(labels) != len(runs):
        raise ValueError(f"there are {len(labels)} labels for {len(runs)} results")
    filters = options.get("include"), options.get("exclude"), as_ranks(options.get("ranks"))
    names = _distinct(labels or run_names(runs))
    return [Selection(run, *filters, name) for run, name in zip(runs, names, strict=False)]


def variants(kind: str, options: Options, path: str) -> Iterator[tuple[Options, str]]:
    """Durations have a plot for each of `metrics`. Of several, each file is named for its own."""
    metrics = options.get("metrics") if kind == "durations" else None
    metrics = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics or ()))
    stem, suffix = os.path.splitext(path)
    for metric in metrics or [options.get("metric")]:
        yield {**options, "metric": metric}, f"{stem}_{metric}{suffix}" if metrics[1:] else path


def header(plot: str) -> dict[str, Any]:
    return {"format": "scope-profiler-plot-data", "format_version": 1, "plot": plot}


def write_json(document: object, path: str) -> None:
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1, default=list, allow_nan=False).encode() + b"\n")


def write_data(kind: str, scenes: Sequence[Scene], path: str, data_format: str) -> None:
    if data_format not in DATA_FORMATS:
        raise ValueError(f"no data format {data_format!r}; there are: {', '.join(DATA_FORMATS)}")
    if data_format == "parquet" and not path.lower().endswith(".parquet"):
        raise ValueError(f"the name of a Parquet file ends in .parquet, unlike {path}")
    rows = [row for scene in scenes for row in scene.rows]
    if data_format == "json":
        notes = list(dict.fromkeys(note for scene in scenes for note in scene.notes))
        write_json(header(kind) | {KINDS[kind].key: rows, "notes": notes}, path)
    else:
        names = rows[0] if rows else ["region"]
        write_table(path, [{name: [row[name] for row in rows] for name in names}])
