"""That package stores calls by region. Their tree is found from which of them contains which."""

from __future__ import annotations

import numpy as np

from ..document import table_of
from ..tables import Rows


class Paths:
    """The ids of call paths, by their parent and region."""

    def __init__(self) -> None:
        self.ids: dict[tuple[int, int], int] = {}

    def id(self, parent: int, region: int) -> int:
        return self.ids.setdefault((parent, region), len(self.ids))

    def nest(self, calls: Rows) -> tuple[Rows, bool]:
        """Sets the `path` and `inner_ns` of one lane's calls.

        Returns them, each after those inside it, and whether any two of them cross.
        """
        calls = calls[np.lexsort((-calls["duration_ns"], calls["start_ns"]))]
        starts, regions = calls["start_ns"].tolist(), calls["region"].tolist()
        ends = (calls["start_ns"] + calls["duration_ns"]).tolist()
        paths, inner, ended = [0] * len(calls), [0] * len(calls), []
        around: list[int] = []
        is_crossed = False
        for call, (start, end) in enumerate(zip(starts, ends, strict=True)):
            while around and ends[around[-1]] < end:
                is_crossed |= ends[around[-1]] > start
                ended.append(around.pop())
            paths[call] = self.id(paths[around[-1]] if around else -1, regions[call])
            if around:
                inner[around[-1]] += end - start
            around.append(call)
        calls["path"], calls["inner_ns"] = paths, inner
        return calls[ended + around[::-1]], is_crossed


def statistics(calls: Rows) -> Rows:
    """The columns of /stats that one lane's nested calls give."""
    calls = calls[np.argsort(calls["path"], kind="stable")]
    paths, firsts, counts = np.unique(calls["path"], return_index=True, return_counts=True)
    durations = calls["duration_ns"]
    return table_of(
        path=paths,
        calls=counts,
        total_ns=np.add.reduceat(durations, firsts),
        self_ns=np.add.reduceat(np.maximum(durations - calls["inner_ns"], 0), firsts),
        await_ns=np.add.reduceat(np.maximum(calls["await_ns"], 0), firsts),
        min_ns=np.minimum.reduceat(durations, firsts),
        max_ns=np.maximum.reduceat(durations, firsts),
    )
