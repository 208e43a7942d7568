"""What the tasks of main threads did, as part of those threads' time. Times are nanoseconds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...format.tables import Rows, Tables
from ..arrays import optional_column, pair_keys
from ..lanes import TASK_KINDS
from ..tree import Tree


@dataclass
class TaskTimes:
    """Each array has an element for each row of `stats`."""

    stats: Rows
    is_running: Rows  # the row's own time is known to be the thread's
    awaited: Rows  # its own time, if an event loop may have been idle for it
    host: Rows  # the path that the thread was in around the task, or -1


def task_times(tree: Tree) -> TaskTimes:
    """Where awaits are hidden, an awaiting path without calls marks the path that has them."""
    tables, stats = tree.tables, tree.stats_with_awaits
    kinds = tables.lanes["kind"]
    is_ours = np.isin(kinds, TASK_KINDS) & (optional_column(tables.lanes, "on_main_thread", 0) == 1)
    stats = stats[is_ours[stats["lane"]]] if is_ours.any() else stats[:0]
    lanes, paths = stats["lane"], stats["path"]
    hides = optional_column(tables.lanes, "hides_awaits", 0)[lanes] == 1
    is_marked = np.isin(paths, tables.paths["parent"][tree.is_awaiting])
    is_running = ~tree.is_awaiting[paths] & ~(hides & is_marked)
    awaited = stats["self_ns"] * (~is_running & (kinds[lanes] == b"task"))
    return TaskTimes(stats, is_running, awaited, _hosts(tables, lanes, paths))


def _hosts(tables: Tables, lanes: Rows, paths: Rows) -> Rows:
    """The nearest path above each that has no row on the same lane."""
    width = len(tables.paths) + 1
    rows = pair_keys(lanes, paths + 1, width)
    hosts: Rows = tables.paths["parent"][paths]
    climbing = np.arange(len(paths))
    while len(climbing):
        climbing = climbing[np.isin(pair_keys(lanes[climbing], hosts[climbing] + 1, width), rows)]
        hosts[climbing] = tables.paths["parent"][hosts[climbing]]
    return hosts
