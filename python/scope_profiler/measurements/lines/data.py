"""The times of source lines, by rank and function."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...format.tables import Rows, checked, damage_reported, split
from ...model.arrays import sum_by
from ...model.view import View

Function = tuple[str, str, int, str]  # its file, name, first line and region

_MOST_LINES = 1_000_000


class Lines:
    """The view's rows of /lines, with an id for each line of a function.

    `functions` has the ids by line number, `texts` is by id, and `ids` by row. Each checkpoint of a
    run has rows of its own in /source_lines for the same line.
    """

    def __init__(self, view: View) -> None:
        tables, columns = view.tables, ("file", "function", "first_line", "region", "line", "text")
        self.rows = view.of_ranks(
            tables.optional("lines", "rank", "source_line", "hits", "time_ns")
        )
        self.functions: dict[Function, dict[int, int]] = {}
        id_of, self.texts = [], list[str]()
        for row in tables.records("source_lines", *columns):
            ids = self.functions.setdefault(tuple(row[column] for column in columns[:4]), {})
            id_of.append(ids.setdefault(row["line"], len(self.texts)))
            self.texts[id_of[-1] : id_of[-1] + 1] = [row["text"]]
        with damage_reported(tables.source.path):
            checked(self.rows, "lines", source_line=len(id_of))
        self.ids: Rows = np.array(id_of, int)[self.rows["source_line"]]

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        """For each function that ran in the rows with these numbers."""
        ids, count = self.ids[rows], len(self.texts)
        has_run = np.bincount(ids, minlength=count) > 0
        hits, times = (sum_by(ids, self.rows[name][rows], count) for name in ("hits", "time_ns"))
        for (file, function, first_line, region), lines in self.functions.items():
            if ran := sorted(number for number, id in lines.items() if has_run[id]):
                own, first = [lines[number] for number in ran], min(lines)
                numbers = range(first, min(max(lines), first + _MOST_LINES) + 1)
                yield {
                    **{"region": region, "filename": file, "function": function},
                    **{"first_lineno": first_line, "line_numbers": np.array(ran, np.int64)},
                    **{"hits": hits[own].astype(np.int64), "times": times[own].astype(np.int64)},
                    "unit": 1e-9,
                    "source": "\n".join(
                        self.texts[lines[n]] if n in lines else "" for n in numbers
                    ),
                    "source_first_lineno": first,
                }


def line_profile(view: View) -> dict[int, list[dict[str, Any]]]:
    """Adds up the processes of a rank, and the checkpoints of a run."""
    lines = Lines(view)
    by_rank = split(np.arange(len(lines.rows)), lines.rows["rank"])
    return {rank: list(lines.records(rows)) for rank, rows in by_rank}
