"""What differs between two sets of runs apart from their times: software, machines and options."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from ..base.words import listed
from ..format.tables import CONVERTED, plain
from ..model.arrays import optional_column
from ..model.view import View

# These name a run or are measured in it, so they always differ.
_OF_ONE_RUN = re.compile(
    r".*_(ns|id|key)$|timestamp|label|job_name|archive_of|combined_parts|"
    r"option_(output|label|max_size|quiet|journal_dir|archive|show_pinning)$|"
    r"SLURM_.*(ID|TIME|PORT|PORTS)$"
)
_MOST_CPU_LISTS = 8


@dataclass(frozen=True)
class EnvironmentChange:
    """Each side has the distinct values of its runs; None stands for runs without the setting.

    For `modules` and `hosts`, a side has only the items that the other one lacks.
    """

    name: str
    baseline: list[str | None]
    candidate: list[str | None]


def _rank_values(run: View, column: str) -> list[str]:
    """The distinct ones, in the order of ranks."""
    values = optional_column(run.tables.rank_info, column, b"")
    return [plain(value) for value in dict.fromkeys(values) if value]


def _settings(run: View) -> dict[str, str]:
    settings = {
        key: str(value)
        for key, value in run.metadata.items()
        if not _OF_ONE_RUN.match(key) and key not in ("modules", "mpi_size")
    }
    of_ranks = {
        "ranks": str(len(run.ranks)),
        "cpu_model": "; ".join(sorted(_rank_values(run, "cpu_model"))),
        "pinning": "; ".join(sorted(_rank_values(run, "pinning"))),
        "cpus": listed([f"[{cpus}]" for cpus in _rank_values(run, "cpus")], _MOST_CPU_LISTS),
    }
    return settings | {key: value for key, value in of_ranks.items() if value}


def _modules(run: View) -> Iterable[str]:
    modules = run.metadata.get("modules") or ""
    return map(str, modules) if isinstance(modules, list) else filter(None, str(modules).split(":"))


def environment_changes(
    baseline: Sequence[View], candidate: Sequence[View]
) -> list[EnvironmentChange]:
    changes = []
    for name, items in (("modules", _modules), ("hosts", partial(_rank_values, column="host"))):
        old, new = ({item for run in runs for item in items(run)} for runs in (baseline, candidate))
        if old != new:
            changes.append(EnvironmentChange(name, [*sorted(old - new)], [*sorted(new - old)]))
    sides = [list(map(_settings, runs)) for runs in (baseline, candidate)]
    old, new = ({key for settings in side for key in settings} for side in sides)
    if "mpi_version" in old ^ new:  # scope-merge does not know it
        old, new = old - {"mpi_version"}, new - {"mpi_version"}
    # The pure-Python package records other things, which is no change of the environment.
    for key in sorted(old & new | {CONVERTED} if CONVERTED in old ^ new else old | new):
        before, after = (list(dict.fromkeys(run.get(key) for run in side)) for side in sides)
        if set(before) != set(after):
            changes.append(EnvironmentChange(key, before, after))
    return changes
