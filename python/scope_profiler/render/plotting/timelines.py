"""The plots along the time axis, and the flame graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.charts import flame
from ...analysis.charts.regions import caveats, cut_note, regions_of
from ...analysis.charts.time_bins import Bars
from ...analysis.charts.timeline import Timeline, Track, timeline
from ...base.errors import NoDataError
from ...base.words import counted, text_width
from ...format.tables import Rows
from ...model.plots import FlameFrame
from ...model.view import View
from .runs import RegionColours, Runs, gathered, leading, panel_title, ranks_of, titled
from .scene import (
    INK,
    ROW_INCHES,
    Axis,
    Boxes,
    Cells,
    Label,
    Line,
    Panel,
    Scene,
    records,
    row_axis,
    shortened,
)

_NEVER_ENDED = "never ended"
_LETTERS_ACROSS = 140  # that fit side by side in a panel
_MOST_REGION_ROWS = 30
_MOST_STACKS = 8


def _timeline(run: View, start: float | None, end: float | None, **options: Any) -> Timeline:
    run.tables.require_events()
    regions_of(run)
    line = timeline(run.select(start=start, end=end), **options)
    if not line.tracks:
        raise NoDataError(f"{run.label}: {line.notes[0][0].lower()}{line.notes[0][1:-1]}")
    if line.bins:
        return line
    if not len(drawn := Bars.concatenated(track.all_bars for track in line.tracks)):
        raise NoDataError(f"{run.label} has no call that is long enough, in this span of time")
    start, end = max(line.start, drawn.start.min()), min(line.end, drawn.end.max())
    return replace(line, start=start, end=end) if start < end else line


def _time_axis(line: Timeline) -> Axis:
    return Axis("time since the start of the run", "s", (line.start, line.end))


def _layers(bars: Bars) -> Iterator[tuple[int, int, Rows]]:
    """The depth, the region and the rows of each such pair, from the outside in."""
    for depth, region in np.unique(np.stack([bars.depth, bars.region]), axis=1).T.tolist():
        yield depth, region, np.flatnonzero((bars.depth == depth) & (bars.region == region))


def _joined(bars: Bars, count: int) -> Bars:
    """Each `count` calls of a region at one depth as one bar."""
    if count == 1 or not len(bars):
        return bars
    parts = [
        (rows[::count], np.maximum.reduceat(bars.end[rows], np.arange(0, len(rows), count)))
        for _, _, rows in _layers(bars)
    ]
    first, end = map(np.concatenate, zip(*parts, strict=True))
    return Bars(bars.start[first], end, bars.depth[first], bars.region[first], bars.coverage[first])


def _bar_rows(run: View, line: Timeline, track: Track, bars: Bars) -> list[dict[str, Any]]:
    return records(
        file=run.label,
        rank=track.ranks[0],
        region=list(map(line.name, bars.region.tolist())),
        start_seconds=bars.start,
        end_seconds=bars.end,
        depth=bars.depth,
        coverage=bars.coverage,
        track=track.label,
    )


def _mix_bars(line: Timeline, track: Track) -> Bars:
    """For each region in each bin. They have no depth."""
    regions, bins = np.nonzero(track.mix > 1e-6)
    edges, depth = np.linspace(line.start, line.end, line.bins + 1), np.full(len(bins), np.nan)
    shares = track.mix[regions, bins]
    return Bars(edges[bins], edges[bins + 1], depth, track.mix_regions[regions], shares)


def _stacked(line: Timeline, colours: RegionColours) -> Cells:
    """Each track as a strip, whose height the regions share in each bin."""
    height = max(480 // len(line.tracks), 10)
    filled = height - max(height // 8, 1)
    pixels = np.full((len(line.tracks), height, line.bins), np.nan)
    levels = (np.arange(filled)[:, None] + 0.5) / filled
    for strip, track in zip(pixels, line.tracks, strict=True):
        shades = np.array([colours.of(line.name(r)) for r in track.mix_regions.tolist()])
        order = np.argsort(-shades, kind="stable")
        places = (np.cumsum(track.mix[order], axis=0)[:, None] < levels).sum(axis=0)
        strip[(height - filled) // 2 :][:filled] = np.append(shades[order], np.nan)[places]
    rows = -0.5, len(line.tracks) - 0.5
    return Cells(pixels.reshape(-1, line.bins), (line.start, line.end), rows)


def _track_panel(line: Timeline, bars: list[Bars], colours: RegionColours) -> Panel:
    """A row per track, in the colour of the innermost region."""
    row = np.repeat(np.arange(len(bars)), list(map(len, bars)))
    marks: list[Any] = [_stacked(line, colours)] if line.bins else []
    if not line.bins:
        every = Bars.concatenated(bars)
        for _, region, at in _layers(every):
            name, sides = line.name(region), (every.start[at], every.end[at])
            marks.append(Boxes(name, colours.of(name), *sides, row[at] - 0.42, row[at] + 0.42))
    dead = [(t.open_bars.end.max(), at) for at, t in enumerate(line.tracks) if len(t.open_bars)]
    if dead:
        marks.append(Line("last heard from", INK, *np.array(dead).T, style="none", marker=5))  # type: ignore[misc]
    rows = row_axis([track.label for track in line.tracks], most_ticks=32)
    return Panel("", _time_axis(line), rows, marks, min(0.6 + 0.45 * len(bars), 7.0))


def _region_panel(line: Timeline, bars: Bars, colours: RegionColours) -> Panel:
    """A row per region, for a single track."""
    regions = list(dict.fromkeys(bars.region[np.lexsort((bars.depth, bars.start))].tolist()))
    marks: list[Any] = []
    for row, region in enumerate(regions):
        name, at = line.name(region), bars.region == region
        sides = bars.start[at], bars.end[at], row - 0.4, row + 0.4
        marks.append(Boxes(name, colours.of(name), *sides, is_always_visible=True))
    still = line.tracks[0].open_bars
    if len(still):
        rows = np.array([regions.index(region) for region in still.region.tolist()])
        marks.append(Boxes(_NEVER_ENDED, INK, still.start, still.end, rows - 0.4, rows + 0.4, True))
    names = list(map(line.name, regions))
    return Panel("", _time_axis(line), row_axis(names), marks, 0.3 + ROW_INCHES * len(names))


def _ink_legend(panels: list[Panel]) -> list[Boxes | Line]:
    marks = (mark for panel in panels for mark in panel.marks if isinstance(mark, Boxes | Line))
    return list({mark.name: mark for mark in marks if mark.colour == INK}.values())


def gantt(
    runs: Runs,
    min_duration: float = 0.0,
    start_time: float | None = None,
    end_time: float | None = None,
    aggregate_calls: int = 1,
    collapse_depth: int | None = None,
    with_rows: bool = True,
) -> Scene:
    colours, scene = RegionColours(runs), Scene(titled("Timeline", runs), [], [])
    limits = {"shortest": min_duration, "deepest": collapse_depth}
    notes: list[list[str]] = []
    names: set[str] = set()
    for run in runs:
        line = _timeline(run, start_time, end_time, most_bins=500, **limits)
        count = 1 if line.bins else aggregate_calls
        bars = [_joined(track.all_bars, count) for track in line.tracks]
        shown = {region for part in bars for region in part.region.tolist()}
        notes.append([*line.notes, *caveats(run)])
        if count > 1:
            notes[-1].append(f"A bar spans up to {count} calls.")
        if len(bars) == 1 and not line.bins and len(shown) <= _MOST_REGION_ROWS:
            panel = _region_panel(line, bars[0], colours)
        else:
            panel = _track_panel(line, bars, colours)
            shown.update(region for track in line.tracks for region in track.mix_regions.tolist())
            names.update(map(line.name, shown))
            share = ", with its share of each step" if line.bins else ""
            notes[-1].insert(0, f"The colour is the innermost region{share}.")
        scene.panels.append(replace(panel, title=panel_title(run, runs)))
        for track, part in zip(line.tracks, bars, strict=True) if with_rows else ():
            scene.rows += _bar_rows(run, line, track, _mix_bars(line, track) if line.bins else part)
    scene.legend = colours.legend(names) + _ink_legend(scene.panels)
    scene.notes = gathered(runs, notes)
    return scene


def _flames(names: list[str], bars: Bars, x: Axis, colours: RegionColours) -> Panel:
    """`bars.region` indexes `names`. A box that is wide enough holds its name."""
    marks: list[Any] = []
    for depth, region, at in _layers(bars):
        name, top = names[region], depth + 0.92 * bars.coverage[at]
        marks.append(Boxes(name, colours.of(name), bars.start[at], bars.end[at], depth, top))
    depths = int(bars.depth.max(initial=0)) + 1
    inches = min(0.3 + 0.32 * depths, 9.0)
    low, high = x.limits or (0, 1)
    start = np.maximum(bars.start, low)
    room = ((np.minimum(bars.end, high) - start) / (high - low) * _LETTERS_ACROSS - 1).astype(int)
    for at in np.flatnonzero((room > 0) & (bars.coverage > 0.7) & (inches / depths > 0.13)):
        if room[at] >= min(text_width(name := names[bars.region[at]]), 6):
            text = shortened(name, room[at], keeps_end=room[at] > 20)
            marks.append(Label(text, start[at], bars.depth[at] + 0.46, colours.of(name)))
    levels = {depth + 0.46: str(depth) for depth in range(0, depths, -(-depths // 16))}
    return Panel("", x, Axis("depth", limits=(0, depths), ticks=levels), marks, inches)


def flame_chart(
    runs: Runs,
    min_duration: float = 0.0,
    start_time: float | None = None,
    end_time: float | None = None,
    collapse_depth: int | None = None,
    ranks: Iterable[int] | None = None,
) -> Scene:
    """Of the first rank that entered a region, unless ranks were chosen."""
    colours, scene = RegionColours(runs), Scene(titled("Flame chart", runs), [], [])
    limits = {"shortest": min_duration, "deepest": collapse_depth}
    notes: list[list[str]] = []
    names: set[str] = set()
    for run in runs:
        first = run.stats["rank"][run.is_kept[run.stats["path"]]][:1].tolist()
        shown = run.on_ranks(first) if ranks is None else run
        line = _timeline(
            shown, start_time, end_time, most_tracks=_MOST_STACKS, most_bins=500, **limits
        )
        notes.append(line.notes)
        if len(shown.ranks) < len(run.ranks):
            line.notes.append("Choose other ranks with --ranks.")
        if line.bins:
            line.notes.append("A step shows its longest region, as high as it is busy.")
        for track in line.tracks:
            bars, still = track.all_bars, track.open_bars
            panel = _flames([*line.names, line.name(-1)], bars, _time_axis(line), colours)
            if len(still):
                sides = still.start, still.end, still.depth, still.depth + 0.92
                panel.marks.append(Boxes(_NEVER_ENDED, INK, *sides, is_hatched=True))
            title = f"{run.label}: {track.label}" if len(runs) > 1 else track.label
            scene.panels.append(replace(panel, title=title))
            scene.rows += _bar_rows(run, line, track, bars)
            names.update(map(line.name, bars.region.tolist()))
    scene.legend = colours.legend(names) + _ink_legend(scene.panels)
    scene.notes = gathered(runs, notes)
    return scene


def flame_graph(runs: Runs) -> Scene:
    colours, scene = RegionColours(runs), Scene(titled("Flame graph", runs), [], [])
    graphs, notes = zip(*map(flame.flame_graph, runs), strict=True)
    for run, graph in zip(runs, graphs, strict=True):
        names, _, depth, start, total, *_ = zip(*graph.frames, strict=True)
        distinct, region = np.unique(np.array(names, object), return_inverse=True)
        end = np.add(start, total)
        bars = Bars(np.array(start), end, np.array(depth), region, np.ones(len(region)))
        label = f"time, summed over {ranks_of(run)}" if len(run.ranks) > 1 else "time"
        panel = _flames(distinct.tolist(), bars, Axis(label, "s", (0, graph.whole)), colours)
        scene.panels.append(replace(panel, title=panel_title(run, runs)))
        scene.rows += _frame_rows(run, graph.frames)
    scene.legend = colours.legend(frame.name for graph in graphs for frame in graph.frames)
    scene.notes = gathered(runs, notes)
    return scene


def _frame_rows(run: View, frames: Iterable[FlameFrame]) -> Iterator[dict[str, Any]]:
    stack: list[tuple[int, str]] = []
    for number, frame in enumerate(frames):
        stack[frame.depth :] = [(number, frame.name)]
        yield {
            "file": run.label,
            "call_id": number,
            "parent_call_id": stack[-2][0] if frame.depth else None,
            "region": frame.name,
            "call_path": " > ".join(name for _, name in stack),
            "depth": frame.depth,
            "start_seconds": frame.start,
            "end_seconds": frame.start + frame.total,
            "inclusive_duration_seconds": frame.total,
            "exclusive_duration_seconds": frame.own,
        }


def density(
    runs: Runs,
    bins: int = 200,
    min_duration: float = 0.0,
    start_time: float | None = None,
    end_time: float | None = None,
    top_n: int = _MOST_REGION_ROWS,
) -> Scene:
    scene, notes = Scene(titled("Where the time goes", runs), [], []), []
    limits = {"shortest": min_duration, "only_whole": True}
    for run in runs:
        line = _timeline(
            run, start_time, end_time, most_tracks=2, most_calls=-1, most_bins=bins, **limits
        )
        busy: dict[str, Rows] = {}  # the number of lanes in each region
        for track in line.tracks:
            for region, shares in zip(track.mix_regions.tolist(), track.mix, strict=True):
                busy[line.name(region)] = busy.get(line.name(region), 0) + shares * track.lanes
        names, count = leading([{name: row.sum() for name, row in busy.items()}], top_n)
        values, lanes = (
            np.array([busy[name] for name in names], float),
            sum(t.lanes for t in line.tracks),
        )
        scale = Axis(f"own time [% of {counted(lanes, 'thread')}]", limits=(0, 100))
        cells = Cells(100 * values / lanes, (line.start, line.end), (-0.5, len(names) - 0.5), scale)
        inches = max(ROW_INCHES * len(names), 2.2)
        scene.panels.append(
            Panel(panel_title(run, runs), _time_axis(line), row_axis(names), [cells], inches)
        )
        notes.append(
            [note for note in line.notes if " row" not in note] + cut_note(len(names), count)
        )
        edges = np.linspace(line.start, line.end, line.bins + 1)
        span = {"bin_start_seconds": edges[:-1], "bin_end_seconds": edges[1:]}
        for name, row in zip(names, values * np.diff(edges), strict=True):
            scene.rows += records(file=run.label, region=name, **span, exclusive_seconds=row)
    scene.notes = gathered(runs, notes)
    return scene
