"""Draws plots into files, for the command, MCP and the functions of plotting_scripts.

`options` are the arguments of those functions, and the command's under the same names.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from ..analysis.charts.counters import counter_metrics
from ..analysis.charts.regions import regions_of
from ..base.errors import NoDataError
from ..base.filters import as_patterns, as_ranks, as_tuple
from ..base.optional import require
from ..base.output_files import refuse_inputs
from ..base.terminal import printable, say
from ..base.words import one_of
from ..model.view import View
from ..render.plotting.bars import measures
from ..render.plotting.colours import Palette
from ..render.plotting.kinds import KINDS, kinds_of
from ..render.plotting.scene import Scene
from ..results.labels import labels_of, root_runs
from ..results.profile import ProfilingResults
from .plot_data import write_data

BACKENDS = ("matplotlib", "plotly")

Options = Mapping[str, Any]


def load_backend(name: str) -> Any:
    """A module with SUFFIX, draw(), save(), show() and can_show()."""
    one_of(BACKENDS, name, "back end")
    require("matplotlib", "a plot")  # plotly's colours are its too
    require(name, f"the back end {name}")
    return import_module(f"..render.plotting.{name}", __package__)


def select(data: ProfilingResults | Iterable[ProfilingResults], options: Options) -> list[View]:
    """Each run under the filters, with a label of its own. None on a rank other than the root."""
    runs, ranks = root_runs(data), as_ranks(options.get("ranks"))
    filters = as_patterns(options.get("include")), as_patterns(options.get("exclude")), ranks
    labelled = zip(runs, labels_of(runs, options.get("labels")), strict=True)
    return [replace(run.view.select(*filters), given_label=label) for run, label in labelled]


def target(path: str, views: list[View]) -> str:
    return refuse_inputs(path, (view.file_path for view in views))


def variants(kind: str, options: Options, path: str) -> Iterator[tuple[Options, str]]:
    """Durations have a plot for each of `metrics`. Of several, each file is named for its own."""
    metrics = options.get("metrics") if kind == "durations" else None
    metrics = list(dict.fromkeys(as_tuple(metrics)))
    stem, suffix = os.path.splitext(path)
    for metric in metrics or [options.get("metric")]:
        yield {**options, "metric": metric}, f"{stem}_{metric}{suffix}" if metrics[1:] else path


def scenes(
    kinds: Mapping[str, Options], views: list[View], name_of: Callable[[str], str] = str
) -> Iterator[tuple[str, list[tuple[Scene, str]]]]:
    """Each kind with its scenes and their files, which `name_of` names by the kind's stem.

    Among several kinds, one that has no data is passed over with a line on standard error.
    """
    for view in views:
        regions_of(view)  # a run without any is told once, and not for each kind
    skipped = 0
    for kind, options in kinds.items():
        named = variants(kind, options, name_of(KINDS[kind].stem))
        try:
            built = [(KINDS[kind].scene(views, variant), name) for variant, name in named]
        except NoDataError as error:
            if (skipped := skipped + 1) == len(kinds):
                raise
            say(f"no {kind}: {error}")
        else:
            yield kind, built


def draw(
    kinds: Mapping[str, Options],
    views: list[View],
    backend: Any,
    folder: str | None,
    file: str = "",
) -> Iterator[tuple[Scene, Any, str | None]]:
    """Yields each scene, its drawing, and its path once it is written. Without a folder none is."""
    for kind, built in scenes(kinds, views, lambda stem: file or f"{stem}_plot{backend.SUFFIX}"):
        options = kinds[kind]
        palette = Palette(options.get("cmap") or KINDS[kind].cmap)
        for scene, name in built:
            drawing = backend.draw(scene, palette, options.get("show") or options.get("return_fig"))
            path = None if folder is None else target(os.path.join(folder, name), views)
            if path:
                backend.save(drawing, path)
            yield scene, drawing, path


def plot_files(
    word: str,
    runs: list[ProfilingResults],
    folder: str,
    backend: str = "matplotlib",
    **options: Any,
) -> list[str]:
    """Draws a kind or a preset into a folder, and returns the files."""
    kinds = dict.fromkeys(kinds_of([word], len(runs)), options | {"with_rows": False})
    drawn = draw(kinds, select(runs, options), load_backend(backend), folder)
    return [path for _, _, path in drawn if path]


def plot(kind: str, options: Options) -> Any:
    if not (runs := select(options["profiling_data"], options)):
        return [] if kind == "durations" else None
    backend = load_backend(options["backend"])
    file, data_file = (os.fsdecode(options[key] or "") for key in ("filepath", "data_filepath"))
    kinds = {kind: {**options, "with_rows": bool(data_file)}}
    built, drawings, paths = zip(
        *draw(kinds, runs, backend, "" if file else None, file), strict=True
    )
    if data_file:
        write_data(kind, built, target(data_file, runs), options["data_format"])
    for path in filter(None, [*paths, data_file]) if options["verbose"] else ():
        print(printable(f"Wrote {path}"))
    for drawing in drawings if options["show"] else ():
        backend.show(drawing)
    if options["return_fig"]:
        return list(drawings) if drawings[1:] else drawings[0]
    if kind == "roofline":
        peaks = {"peak_flops_gflops": "peak_flops", "peak_bandwidth_gbs": "peak_bandwidth"}
        return {"points": built[0].rows} | {key: options[option] for key, option in peaks.items()}
    return list(filter(None, paths)) if kind == "durations" else None


def roofline_points(options: Options) -> list[dict[str, Any]]:
    runs = select(options["profiling_data"], options)
    return KINDS["roofline"].scene(runs, {**options, "top_n": sys.maxsize}).rows


def available_metrics(profiling_data: Any) -> list[str]:
    names: dict[str, Any] = {}
    for run in select(profiling_data, {}):
        with suppress(NoDataError):
            names |= measures(counter_metrics(run))
    return list(names)
