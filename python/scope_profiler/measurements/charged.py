"""What the samples of time and of memory share: rows with a call stack, and their filters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

from ..base.filters import Patterns, Ranks
from ..format.tables import Rows
from ..model.stacks import FileFilters, Stacks, narrowed
from ..model.view import View

Self = TypeVar("Self", bound="ChargedRows")


@dataclass(frozen=True, eq=False, repr=False)
class ChargedRows:
    """`rows` are those of the chosen ranks and regions, and `ranks` the ranks that count."""

    _view: View
    rows: Rows
    ranks: list[int]
    _files: FileFilters = ((), ())

    def select(
        self: Self,
        include: Patterns = None,
        exclude: Patterns = None,
        ranks: Ranks = None,
        files: Patterns = None,
        exclude_files: Patterns = None,
    ) -> Self:
        """What is inside a region that `include` matches, and inside none that `exclude` does.

        `files` and `exclude_files` are parts of paths, or globs. Time and memory go to the
        innermost frame that they allow.
        """
        view, rows = self._view.select(include, exclude, ranks), self.rows
        rows = rows[view.is_inside[rows["path"]] & view.has_rank[rows["rank"]]]
        kept = [rank for rank in self.ranks if view.has_rank[rank]]
        return type(self)(view, rows, kept, narrowed(self._files, files, exclude_files))

    @property
    def _stacks(self) -> Stacks:
        return self._view.tree.stacks

    @property
    def _frame_of(self) -> Rows:
        """By stack, the frame that it is charged to."""
        return self._stacks.charged(*self._files)

    @cached_property
    def _charged(self) -> Rows:
        """The rows of which the filters on files leave a frame."""
        rows = self.rows
        return rows[self._frame_of[rows["stack"]] >= 0] if any(self._files) else rows

    def _walked(self, *columns: str) -> Iterator[tuple[Any, ...]]:
        """For each charged row: its rank, lane, regions and frames, and then these columns."""
        names, walk = cache(self._view.tables.path_names), cache(self._stacks.walk)
        rows = self._charged[["rank", "lane", "path", "stack", *columns]]
        for rank, lane, path, stack, *values in rows.tolist():
            yield rank, lane, names(path), walk(stack), *values
