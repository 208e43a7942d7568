"""%scope_export: a format by its name, or by the end of the file's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..export import functions
from ..export.functions import write_profile
from ..render.report import create_html_report
from ..results.profile import ProfilingResults


def _report(results: ProfilingResults, path: str, verbose: bool, **filters: Any) -> list[Any]:
    return [create_html_report(results, path, **filters)]


def _profile(results: ProfilingResults, path: str, verbose: bool, **filters: Any) -> list[Any]:
    if any(filters.values()):
        raise ValueError("an HDF5 file holds the whole run; --format json takes filters")
    write_profile(results, path)
    return [path]


# The first that has a file's ending is taken.
FORMATS: dict[str, tuple[Callable[..., list[Any]], str]] = {
    "chrome-trace": (functions.export_chrome_trace, ".trace.json"),
    "speedscope": (functions.export_speedscope, ".json"),
    "json": (functions.export_json, ".json.gz"),
    "flamegraph": (functions.export_flamegraph_svg, ".svg"),
    "folded": (functions.export_folded, ".folded"),
    "otf2": (functions.export_otf2, ".otf2"),
    "cube": (functions.export_cube, ".cubex"),
    "report": (_report, ".html"),
    "h5": (_profile, ".h5"),
    "prof": (functions.export_prof, ""),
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
