"""The times of source lines, by rank and function."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...format.tables import Rows, damage_reported, plain
from ...model.view import View

Function = tuple[str, str, str, int]  # region, file, name and first line

_OF_LINES = ["rank", "source_line", "hits", "time_ns"]
_OF_SOURCE = ["region", "file", "function", "first_line", "line", "text"]
_MOST_LINES = 1_000_000


def line_profile(view: View) -> dict[int, list[dict[str, Any]]]:
    """Adds up the processes of a rank, and the checkpoints of a run."""
    lines = view.of_ranks(view.tables.optional("lines", *_OF_LINES))
    with damage_reported(view.tables.source.path):
        return _by_rank(lines, view.tables.optional("source_lines", *_OF_SOURCE))


def _by_rank(lines: Rows, source_lines: Rows) -> dict[int, list[dict[str, Any]]]:
    places: list[tuple[Function, int]] = []
    sources: dict[Function, dict[int, str]] = {}
    for region, file, name, first_line, line, text in source_lines[_OF_SOURCE].tolist():
        function = plain(region), plain(file), plain(name), first_line
        places.append((function, line))
        sources.setdefault(function, {})[line] = plain(text)
    ranks: dict[int, dict[Function, dict[int, tuple[int, int]]]] = {}
    for rank, row, hits, time_ns in lines[_OF_LINES].tolist():
        function, line = places[row]
        counts = ranks.setdefault(rank, {}).setdefault(function, {})
        earlier = counts.get(line, (0, 0))
        counts[line] = earlier[0] + hits, earlier[1] + time_ns
    return {
        rank: [_record(function, counts, sources[function]) for function, counts in found.items()]
        for rank, found in sorted(ranks.items())
    }


def _record(
    function: Function, counts: dict[int, tuple[int, int]], source: dict[int, str]
) -> dict[str, Any]:
    numbers = sorted(counts)
    hits, times = np.array([counts[number] for number in numbers], dtype=np.int64).T
    first, last = min(source), min(max(source), min(source) + _MOST_LINES)
    return {
        **dict(zip(("region", "filename", "function", "first_lineno"), function, strict=True)),
        "line_numbers": np.array(numbers, dtype=np.int64),
        "hits": hits,
        "times": times,
        "unit": 1e-9,
        "source": "\n".join(source.get(number, "") for number in range(first, last + 1)),
        "source_first_lineno": first,
    }
