"""Reads a profile with plain h5py, so that tests of the file do not rest on our own reader."""

from collections import Counter

import h5py
import numpy as np

ROOT = "scope_profiler.session"


def _dicts(table):
    def plain(value):
        return value.decode() if isinstance(value, bytes) else value

    return [dict(zip(table.dtype.names, map(plain, row.item()), strict=True)) for row in table[()]]


class Profile:
    """Tables are lists of dicts, `events` is an array, and a path is a tuple of region names."""

    def __init__(self, file):
        with h5py.File(file, "r") as h5:
            self.attrs = dict(h5.attrs)
            self.metadata = dict(h5["metadata"].attrs)
            self.events = h5["events"][()]
            self.tables = {
                name: _dicts(table)
                for name, table in h5.items()
                if isinstance(table, h5py.Dataset) and name != "events"
            }
        self.ranks = self.tables["rank_info"]
        self.lanes = self.tables["lanes"]
        self.stats = self.tables["stats"]
        self.paths = []
        for row in self.tables["paths"]:
            above = self.paths[row["parent"]] if row["parent"] >= 0 else ()
            self.paths.append((*above, self.tables["regions"][row["region"]]["name"]))

    def calls(self, rank=None, column="calls"):
        """The sum of a column of /stats for each path where it is not 0."""
        sums = Counter()
        for row in self.stats:
            if rank in (None, row["rank"]) and row[column]:
                sums[self.paths[row["path"]]] += row[column]
        return dict(sums)

    def region_calls(self, rank=None, column="calls"):
        """Likewise for each region name."""
        sums = Counter()
        for path, count in self.calls(rank, column).items():
            sums[path[-1]] += count
        return dict(sums)

    def values(self, kind, rank, path, scope=None):
        """The values by name of one rank and path; `kind` is "counter" or "metric"."""
        names = self.tables[f"{kind}_names"]
        return {
            names[row[kind]]["name"]: row["value"]
            for row in self.tables[f"{kind}s"]
            if (row["rank"], self.paths[row["path"]]) == (rank, path)
            and scope in (None, names[row[kind]]["scope"])
        }

    def notes(self):
        return "\n".join(row["text"] for row in self.tables["notes"])

    def check(self):
        """Asserts what holds for every profile, and returns it."""
        for row in self.stats:
            assert 0 <= row["self_ns"] <= row["total_ns"], row
            assert 0 <= row["min_ns"] <= row["max_ns"] <= row["total_ns"], row
        assert (self.events["duration_ns"] >= 0).all()
        calls = {(row["lane"], row["path"]): row["calls"] for row in self.stats}
        next_event = 0
        for index, lane in enumerate(self.lanes):
            assert lane["first_event"] == next_event
            next_event += lane["event_count"]
            paths = self.events["path"][lane["first_event"] : next_event]
            for path, count in zip(*np.unique(paths, return_counts=True), strict=True):
                assert count <= calls[index, path]
        assert next_event == len(self.events)
        return self
