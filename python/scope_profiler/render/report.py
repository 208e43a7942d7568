"""The HTML report: its files, and the function that users call."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..base.errors import NoDataError
from ..base.filters import Patterns, Ranks, as_patterns, as_ranks
from ..base.output_files import is_among, replacing
from ..results.files import load
from ..results.labels import file_stems, labels_of
from ..results.profile import ProfilingResults
from ..results.summary import column_names
from ..views.comparison_page import comparison_page
from ..views.page import Page
from ..views.run import Options, Run
from ..views.run_page import run_page
from .html import as_html, require_packages

if TYPE_CHECKING:
    from ..results.profile import FilePath

_MOST_ROWS = 100


def _check_outputs(paths: list[str], profiles: Sequence[ProfilingResults]) -> None:
    for path in paths:
        is_input = is_among(path, (results.file_path for results in profiles))
        if is_input or path.lower().endswith((".h5", ".hdf5", ".json", ".json.gz")):
            raise OSError(
                f"{path} is the name of a profile; give the report one that ends in .html"
            )


def _write(page: Page, path: str, options: Options) -> None:
    html = as_html(page, charts_cdn=options.charts_cdn)
    with replacing(path) as file:
        file.write(html.encode())


def write_report(profiles: Sequence[ProfilingResults], path: str, options: Options) -> list[str]:
    """Returns the files that it wrote, `path` first. NoDataError if there is nothing to show."""
    if not profiles:
        raise ValueError("a report needs a profile")
    require_packages(charts=options.has_charts)
    options = replace(options, is_page=True, top=_MOST_ROWS)
    labels = labels_of(profiles, None)
    runs = [Run(results, options, label) for results, label in zip(profiles, labels, strict=True)]
    stems, extension = file_stems(path, "", profiles)
    own_paths = [stem + extension for stem in stems if runs[1:] and options.individual_reports]
    _check_outputs([path, *own_paths], profiles)
    if len(runs) == 1:
        _write(run_page(runs[0]), path, options)
        return [path]
    links, written = [""] * len(runs), [path]
    for number, own_path in enumerate(own_paths):
        with suppress(NoDataError):  # the filters may leave nothing of one run
            _write(run_page(runs[number]), own_path, options)
            links[number] = quote(os.fsencode(os.path.basename(own_path)))
            written.append(own_path)
    _write(comparison_page(runs, links), path, options)
    return written


def create_html_report(
    profiling_data: ProfilingResults | FilePath | Iterable[ProfilingResults | FilePath],
    filepath: FilePath = "report.html",
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    ranks: Ranks = None,
    sort: str = "start",
    columns: str | Iterable[str] | None = None,
    charts_cdn: bool = False,
    include_charts: bool = True,
    individual_reports: bool = True,
    scaling: str = "both",
    speedup_x: str = "auto",
    start_time: float | None = None,
    end_time: float | None = None,
    timeline: bool | None = None,
    peak_flops: float | None = None,
    peak_bandwidth: float | None = None,
    files: str | Iterable[str] | None = None,
    exclude_files: str | Iterable[str] | None = None,
    threshold: float = 1.0,
) -> Path:
    """Writes what `scope-profiler report` does, of results or files. Only rank 0 writes.

    Each keyword is the command's option of that name. `include_charts=False` is --no-charts,
    `individual_reports=False` --no-individual-reports, and `files` and `exclude_files` are --file
    and --exclude-file.
    """
    chosen = dict(locals())
    is_one = isinstance(profiling_data, ProfilingResults | str | os.PathLike)
    given: Any = [profiling_data] if is_one else profiling_data
    runs = [run if isinstance(run, ProfilingResults) else load(run) for run in given]
    roots = [run for run in runs if run.is_root]
    if runs and not roots:
        return Path(filepath)
    for name in "include", "exclude", "files", "exclude_files":
        chosen[name] = as_patterns(chosen[name])
    chosen |= {"ranks": as_ranks(ranks), "columns": column_names(columns)}
    options = Options.among(chosen | {"has_charts": include_charts})
    return Path(write_report(roots, os.fsdecode(filepath), options)[0])
