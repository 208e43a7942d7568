"""The runs that the magics keep, by name."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from ..recording.run import Session
from ..results.profile import ProfilingResults


@dataclass(frozen=True)
class Run:
    name: str
    results: ProfilingResults
    region: str | None = None  # around the whole cell
    is_repeated: bool = False
    ending: str = ""  # how it failed

    @property
    def title(self) -> str:
        return f"{self.name} ({self.ending})" if self.ending else self.name

    @property
    def seconds(self) -> float | None:
        if self.region and self.region in self.results:
            return self.results[self.region].total_duration
        return self.results.total_time

    def without_root(self, filters: dict[str, Any]) -> dict[str, Any]:
        """A cell has its own region for the whole."""
        if not self.region:
            return filters
        root = f"{re.escape(Session.ROOT_REGION_NAME)}$"
        return filters | {"exclude": [*(filters.get("exclude") or ()), root]}


class Runs:
    """A name stands for its latest run. The last but one stays even if it has lost its name, so
    that a cell can be edited, run again and compared."""

    def __init__(self) -> None:
        self._runs: list[Run] = []

    def add(self, run: Run) -> None:
        named = {it.name: it for it in [*self._runs, run]}
        earlier = [it for it in self._runs[:-1] if named[it.name] is it]
        self._runs = [*earlier, *self._runs[-1:], run]

    def get(self, name: str | None) -> Run:
        """The latest, without a name."""
        for run in reversed(self._runs):
            if name in (None, run.name):
                return run
        if not self._runs:
            raise ValueError("there is no run yet; record one with %%scope, or use %scope_load")
        names = ", ".join(map(repr, dict.fromkeys(run.name for run in self._runs)))
        raise ValueError(f"there is no run {name!r}; there are: {names}")

    def pair(self, baseline: str | None, candidate: str | None) -> tuple[Run, Run]:
        """The candidate is by default the latest, and the baseline the one before it."""
        if baseline is not None:
            return self.get(baseline), self.get(candidate)
        if len(self._runs) < 2:
            raise ValueError(f"a comparison needs two runs, and there are {len(self._runs)}")
        return self._runs[-2], self._runs[-1]

    def drop(self, name: str | None) -> None:
        """All, without a name."""
        if name is not None:
            self.get(name)
        self._runs = [run for run in self._runs if name not in (None, run.name)]
