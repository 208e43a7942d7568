"""The metadata of single calls."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import defaultdict
from typing import Any

import numpy as np

from ..format.tables import Rows, Tables, damage_reported

Values = dict[str, Any]


class Annotations:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._starts: dict[int, list[int]] = defaultdict(list)
        self._spans: dict[int, list[Values]] = {}
        self._of_call: dict[tuple[int, int, int], Values] = defaultdict(dict)
        rows = tables.records("annotations", "lane", "path", "text", "start_ns")
        with damage_reported(tables.source.path):
            texts = [json.loads(row["text"]) for row in tables.records("annotation_texts", "text")]
            for row in sorted(rows, key=lambda row: row["start_ns"]):
                lane, start = row["lane"], row["start_ns"] + tables.origin_ns
                values = dict(texts[row["text"]]) if row["text"] >= 0 else {}
                if row["path"] >= 0:
                    self._of_call[lane, row["path"], start] |= values
                else:
                    self._starts[lane].append(start)
                    self._spans.setdefault(lane, [{}]).append(values)

    def of_call(self, lane: int, path: int, start_ns: int) -> Values:
        around = self._spans.get(lane, [{}])[bisect_right(self._starts[lane], start_ns)]
        return around | self._of_call.get((lane, path, start_ns), {})

    def of_calls(self, lane: int, path: int) -> Rows:
        """The values of each event of a path."""
        starts = self._tables.events(lane, path)["start_ns"].tolist()
        return np.array([self.of_call(lane, path, start) for start in starts], object)
