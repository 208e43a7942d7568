"""The HTML report: one file that needs no network. docs/report.md describes it.

run_page.py and comparison_page.py turn profiles into the blocks of blocks.py, and render.py fills
the templates with them. The scripts and style sheets in assets/ are copied into the page.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from ...base.errors import NoDataError
from ...base.output_files import is_among, replacing
from ...results.labels import file_word, run_names
from ...results.profile import ProfilingResults
from .blocks import Page
from .comparison_page import comparison_page
from .options import Options
from .render import render, require_packages
from .run import Run
from .run_page import run_page

__all__ = ["Options", "write_report"]

_LONGEST_SUFFIX = 40


def _distinct(names: list[str], numbered: str) -> list[str]:
    counts = Counter(name.casefold() for name in names)
    return [
        name if counts[name.casefold()] == 1 else numbered.format(name, number)
        for number, name in enumerate(names, 1)
    ]


def _own_paths(path: str, labels: list[str]) -> list[str]:
    stem, extension = os.path.splitext(path)
    names = [file_word(label, _LONGEST_SUFFIX) for label in labels]
    return [f"{stem}_{name}{extension}" for name in _distinct(names, "{}+{}")]


def _check_outputs(paths: list[str], profiles: Sequence[ProfilingResults]) -> None:
    for path in paths:
        is_input = is_among(path, (results.file_path for results in profiles))
        if is_input or path.lower().endswith((".h5", ".hdf5", ".json", ".json.gz")):
            raise OSError(
                f"{path} is the name of a profile; give the report one that ends in .html"
            )


def _write(page: Page, path: str, options: Options) -> None:
    html = render(page, charts_cdn=options.charts_cdn)
    with replacing(path) as file:
        file.write(html.encode())


def write_report(profiles: Sequence[ProfilingResults], path: str, options: Options) -> list[str]:
    """Returns the files that it wrote, `path` first. NoDataError if there is nothing to show."""
    if not profiles:
        raise ValueError("a report needs a profile")
    require_packages(charts=options.include_charts)
    labels = _distinct(run_names(profiles), "{} ({})")
    runs = [Run(results, options, label) for results, label in zip(profiles, labels, strict=True)]
    own_paths = _own_paths(path, labels) if len(runs) > 1 and options.individual_reports else []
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
