"""Tells the ranks that still run from those that died. A profile calls both `unfinished`."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field

import numpy as np

from ..format.journals import SUFFIX, Run
from .job import Observer
from .view import View


@dataclass(frozen=True)
class Liveness:
    """Of the unfinished ranks: those that were `running` when the profile was made, and those on
    nodes that cannot be asked."""

    running: list[int] = field(default_factory=list)
    unknown: list[int] = field(default_factory=list)


def liveness(view: View) -> Liveness:
    """Asks the journals beside the profile, if they are still there."""
    tables, path = view.tables, view.file_path
    if not path or not os.path.isdir(path + SUFFIX):
        return Liveness()
    unfinished = set(np.flatnonzero(tables.rank_info["status"] == b"unfinished").tolist())
    if not unfinished or not (run_id := tables.metadata.get("run_id")):
        return Liveness()
    try:
        groups = Observer(math.inf).look(Run(path, run_id)).groups
    except OSError:
        return Liveness()

    def ranks_in(*states: str) -> list[int]:
        ranks = (rank.rank for group in groups if group.state in states for rank in group.ranks)
        return sorted(unfinished.intersection(ranks))

    return Liveness(ranks_in("running", "finishing", "finished"), ranks_in("unknown"))
