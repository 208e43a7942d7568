"""What the functions of plotting_scripts do. `options` are their arguments."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

from ...analysis.charts.counters import counter_metrics
from ...base.errors import NoDataError
from ...base.output_files import refuse_inputs
from ...base.terminal import printable
from .bars import measures
from .colours import Palette
from .kinds import KINDS
from .output import Options, load_backend, select, variants, write_data
from .scene import Scene


def plot(kind: str, options: Options) -> Any:
    if not (runs := select(options["profiling_data"], options)):
        return [] if kind == "durations" else None
    backend, palette = load_backend(options["backend"]), Palette(options["cmap"])
    file, data_file = (os.fsdecode(options[key] or "") for key in ("filepath", "data_filepath"))
    inputs = [run.results.file_path for run in runs]
    paths, drawings, scenes = [], [], []
    for variant, path in variants(kind, {**options, "with_rows": bool(data_file)}, file):
        scenes.append(KINDS[kind].scene(runs, variant))
        drawings.append(backend.draw(scenes[-1], palette, options["show"] or options["return_fig"]))
        if file:
            backend.save(drawings[-1], refuse_inputs(path, inputs))
            paths.append(path)
    if data_file:
        write_data(kind, scenes, refuse_inputs(data_file, inputs), options["data_format"])
    for path in filter(None, [*paths, data_file]) if options["verbose"] else ():
        print(printable(f"Wrote {path}"))
    for drawing in drawings if options["show"] else ():
        backend.show(drawing)
    if options["return_fig"]:
        return drawings if drawings[1:] else drawings[0]
    if kind == "roofline":
        return _roofline(scenes[0], options)
    return paths if kind == "durations" else None


def _roofline(scene: Scene, options: Options) -> dict[str, Any]:
    peaks = {"peak_flops_gflops": "peak_flops", "peak_bandwidth_gbs": "peak_bandwidth"}
    return {"points": scene.rows} | {key: options[option] for key, option in peaks.items()}


def roofline_points(options: Options) -> list[dict[str, Any]]:
    runs = select(options["profiling_data"], options)
    return KINDS["roofline"].scene(runs, {**options, "top_n": sys.maxsize}).rows


def available_metrics(profiling_data: Any) -> list[str]:
    names: dict[str, Any] = {}
    for run in select(profiling_data, {}):
        with suppress(NoDataError):
            names |= measures(counter_metrics(run))
    return list(names)
