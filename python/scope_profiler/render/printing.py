"""inspect_file(), which prints a profile from Python."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from ..base.filters import Patterns, Ranks, as_tuple
from ..model.text import print_sections
from ..results.files import load
from ..views.metadata import metadata
from ..views.run import Options, Run
from ..views.source import named_sources

if TYPE_CHECKING:
    from ..results.profile import FilePath


def inspect_file(
    file_path: FilePath,
    include: Patterns = None,
    exclude: Patterns = None,
    ranks: Ranks = None,
    sort: str = "start",
    show_metadata: bool = True,
    show_regions: bool = True,
    full: bool = False,
    source: str | Iterable[str] | None = None,
    columns: Iterable[str] | None = None,
    percentage_mode: str = "coverage",
    stream: TextIO | None = None,
) -> None:
    """Prints the metadata, uncut if `full`; the regions; and the code of those in `source`."""
    run = Run(load(file_path), Options(is_full=full, is_named=True, source=as_tuple(source)))
    if show_metadata:
        print_sections(metadata(run), stream)
    if show_regions:
        run.results.print_summary(
            include, exclude, ranks, sort, None, stream, False, columns, percentage_mode
        )
    print_sections(named_sources(run), stream)
