"""The numbers behind the plots, and region_statistics.json."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..base.output_files import replacing
from ..base.words import one_of
from ..model.view import View
from ..render.plotting.kinds import KINDS
from ..render.plotting.scene import Scene
from .overview import run_statistics, statistics_document
from .table_files import write_table

DATA_FORMATS = ("csv", "json", "parquet")
STATISTICS_FILE = "region_statistics.json"

# Beyond these, the statistics leave out what would take time and memory without bound.
_MOST_EVENTS, _MOST_ROWS = 2_000_000, 10_000
_LARGE = "A large run: no per_rank, and no first, last or std. Choose fewer ranks for those."


def _write_json(plot: str, content: dict[str, Any], path: str) -> None:
    document = {"format": "scope-profiler-plot-data", "format_version": 1, "plot": plot} | content
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1, default=list, allow_nan=False).encode() + b"\n")


def write_data(kind: str, scenes: Sequence[Scene], path: str, data_format: str) -> None:
    one_of(DATA_FORMATS, data_format, "data format")
    if data_format == "parquet" and not path.lower().endswith(".parquet"):
        raise ValueError(f"the name of a Parquet file ends in .parquet, unlike {path}")
    rows = [row for scene in scenes for row in scene.rows]
    if data_format == "json":
        notes = list(dict.fromkeys(note for scene in scenes for note in scene.notes))
        _write_json(kind, {KINDS[kind].key: rows, "notes": notes}, path)
    else:
        names = rows[0] if rows else ["region"]
        write_table(path, [{name: [row[name] for row in rows] for name in names}])


def write_statistics(views: Sequence[View], options: Mapping[str, Any], path: str) -> None:
    """For a small run, it has what collect_region_statistics() gives."""
    files = []
    for view in views:
        is_large = view.event_count > _MOST_EVENTS or len(view.stats) > _MOST_ROWS
        file = run_statistics(view, view.label, is_large)
        files.append(file | {"note": _LARGE} if is_large else file)
    filters = {key: options.get(key) for key in ("include", "exclude", "ranks")}
    _write_json("region_statistics", statistics_document(files, filters), path)
