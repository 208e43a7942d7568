"""%scope_export: a format by its name, or by the end of the file's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _exports
from .._exports import write_profile
from .._overview import create_html_report
from .._results import ProfilingResults


def _report(results: ProfilingResults, path: str, verbose: bool, **filters: Any) -> list[Any]:
    return [create_html_report(results, path, **filters)]


def _profile(results: ProfilingResults, path: str, verbose: bool, **filters: Any) -> list[Any]:
    if any(filters.values()):
        raise ValueError("an HDF5 file holds the whole run; --format json takes filters")
    write_profile(results, path)
    return [path]


# The first that has a file's ending is taken.
FORMATS: dict[str, tuple[Callable[..., list[Any]], str]] = {
    "chrome-trace": (_exports.export_chrome_trace, ".trace.json"),
    "speedscope": (_exports.export_speedscope, ".json"),
    "json": (_exports.export_json, ".json.gz"),
    "flamegraph": (_exports.export_flamegraph_svg, ".svg"),
    "folded": (_exports.export_folded, ".folded"),
    "otf2": (_exports.export_otf2, ".otf2"),
    "cube": (_exports.export_cube, ".cubex"),
    "report": (_report, ".html"),
    "h5": (_profile, ".h5"),
    "prof": (_exports.export_prof, ""),
}


def export(
    results: ProfilingResults, path: str, name: str | None, call_paths: bool, **filters: Any
) -> list[Any]:
    """Returns the files."""
    name = name or next(name for name, (_, end) in FORMATS.items() if path.lower().endswith(end))
    if not call_paths:
        if name not in ("prof", "flamegraph"):
            raise ValueError(f"--no-call-paths is for prof and flamegraph, not {name}")
        filters["call_paths"] = False
    return FORMATS[name][0](results, path, verbose=False, **filters)
