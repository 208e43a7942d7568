"""Any module's table, by what it says of itself: for the results, the sections and the exports.

A module that has a folder here presents its own tables.
"""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ..base.optional import require
from ..format.stream import open_stream
from ..format.tables import Rows, checked
from ..model.arrays import folded, known, pieces, texts
from ..model.blocks import Column, Detail, Section, Table, more
from ..model.units import Unit
from ..model.view import View

_CLAIMED = {it.name for it in pkgutil.iter_modules([os.path.dirname(__file__)]) if it.ispkg}
_FOLDS = ("sum", "min", "max", "mean")

Record = dict[str, Any]


class ModuleTable:
    """A table under a view's filters. Values are in the file's units, and None is unknown.

    In totals, rows with equal keys are one. A row whose keys but the rank are all None holds what
    did not fit. A path, a lane and a frame are given by name.
    """

    def __init__(self, view: View, name: str) -> None:
        description = view.tables.descriptions[name]
        self.name, self.title, self.kind = name, description.title, description.kind
        self.columns = list(description.meanings)
        self._view, self._meanings, self._folds = view, description.meanings, description.folds

    def __repr__(self) -> str:
        return f"<ModuleTable {self.name!r}: {', '.join(self.columns)}>"

    @cached_property
    def rows(self) -> list[Record]:
        return list(self._records(self.batches()))

    def to_dataframe(self) -> Any:
        return require("pandas", "a DataFrame").DataFrame(self.rows, columns=self.columns)

    def batches(self) -> Iterator[dict[str, Rows]]:
        """Its rows as columns by name, in pieces of bounded size."""
        parts = pieces(self._folded(self.columns)) if self.kind == "totals" else self._stored()
        return (self._named(rows) for rows in parts if len(rows))

    def _stored(self) -> Iterator[Rows]:
        view, tables = self._view, self._view.tables
        if not tables.sizes[self.name]:
            return
        limits = {"rank": len(tables.rank_info), "lane": len(tables.lanes)}
        limits["path"] = len(tables.paths)
        if "frame" in self._meanings.values():
            limits["frame"] = len(view.tree.stacks.frames) - 1
        ids = {name: limits[it] for name, it in self._meanings.items() if it in limits}
        with open_stream(tables) as stream:
            for rows in stream.pieces(self.name):
                checked(rows, self.name, -1, **ids)
                for name, meaning in self._meanings.items():
                    if meaning != "instant" or self.kind != "totals":
                        rows = rows[view.keeps(meaning, rows[name])]
                yield rows

    def _folded(self, columns: list[str]) -> Rows:
        """These columns, with a row for each combination of their keys."""
        rows: Rows = np.concatenate(list(self._stored()) or [np.zeros(0)])
        if not len(rows):
            return rows
        keys = [name for name in columns if self._is_key(name, rows)]
        folds = {name: self._folds[name] for name in columns if name not in keys}
        return folded(rows[columns], keys, folds)

    def _is_key(self, name: str, rows: Rows) -> bool:
        return self._folds[name] not in _FOLDS or rows.dtype[name].kind not in "iuf"

    def _named(self, rows: Rows) -> dict[str, Rows]:
        return {name: self._column(name, rows[name]) for name in rows.dtype.names or ()}

    def _column(self, name: str, values: Rows) -> Rows:
        if values.dtype.kind not in "iuf":
            return texts(text or None for text in values)
        if (meaning := self._meanings[name]) not in ("path", "lane", "frame"):
            return known(values, values == -1)
        ids, index = np.unique(values, return_inverse=True)
        names: Rows = texts(self._name(meaning, id) if id >= 0 else None for id in ids)[index]
        return names

    def _name(self, meaning: str, id: int) -> str:
        if meaning == "frame":
            frame = self._view.tree.stacks.frames[id]
            return f"{frame.function} ({frame.place})"
        tables = self._view.tables
        return tables.lane_name(id) if meaning == "lane" else " > ".join(tables.path_names(id))

    @staticmethod
    def _records(batches: Iterator[dict[str, Rows]]) -> Iterator[Record]:
        for batch in batches:
            for row in zip(*(column.tolist() for column in batch.values()), strict=True):
                yield dict(zip(batch, row, strict=True))

    def block(self, top: int) -> Table:
        """Totals are folded over ranks and lanes, the largest first. A log shows its start."""
        if self.kind != "totals":
            rows = list(islice(self._records(self.batches()), top + 1))
            columns, rest = self.columns, "later rows" if rows[top:] else ""
        else:
            columns = [name for name in self.columns if not self._is_place(name)]
            totals = self._largest_first(self._folded(columns))
            rows = list(self._records(map(self._named, pieces(totals[:top]))))
            rest = more(len(totals) - top, "row")
        shown = [self._heading(name, rows[:top]) for name in columns]
        return Table(self.title, shown, rows[:top], self._view.over_ranks, rest)

    def _is_place(self, name: str) -> bool:
        return name == "rank" or self._meanings[name] == "lane"

    def _largest_first(self, rows: Rows) -> Rows:
        """By the first sum of durations, or else by the first sum."""
        sums = [name for name in rows.dtype.names or () if self._folds[name] == "sum"]
        sums.sort(key=lambda name: self._meanings[name] != "duration")
        return rows[np.argsort(-rows[sums[0]].astype(float), kind="stable")] if sums else rows

    def _heading(self, name: str, rows: Collection[Record]) -> Column:
        words = name.removesuffix("_ns").removesuffix("_bytes").replace("_", " ")
        meaning, fold = self._meanings[name], self._folds[name]
        over = fold if self.kind == "totals" and fold in _FOLDS else ""
        if meaning in ("duration", "instant"):
            return Column(words, lambda row: row[name] and row[name] / 1e9, "s", over)
        unit: Unit = "B" if name.endswith("_bytes") else "id" if fold == "key" else "count"
        if meaning in ("string", "path", "lane", "frame"):
            unit = "text"
        elif any(isinstance(row[name], float) for row in rows):
            unit = "B" if unit == "B" else ""
        return Column(words, name, unit, over)


def module_tables(view: View) -> dict[str, ModuleTable]:
    descriptions = view.tables.descriptions.items()
    return {name: ModuleTable(view, name) for name, it in descriptions if it.module not in _CLAIMED}


def sections(view: View, detail: Detail) -> Iterator[Section]:
    blocks = [(table, table.block(detail.top)) for table in module_tables(view).values()]
    if blocks := [(table, block) for table, block in blocks if block.rows]:
        data = {
            table.name: {"title": table.title, "kind": table.kind, "rows": block.rows}
            | {"has_more_rows": bool(block.rest)}
            for table, block in blocks
        }
        title = blocks[0][0].title if len(blocks) == 1 else "Other measurements"
        yield Section("tables", title, [block for _, block in blocks], data={"tables": data})
