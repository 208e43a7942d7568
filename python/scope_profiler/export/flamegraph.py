"""Weighted stacks as a flame graph in SVG, with no script, so that any page can hold it."""

from __future__ import annotations

import colorsys
import zlib
from html import escape

from ..base.output_files import text_file
from ..base.terminal import printable
from ..base.words import counted, text_width
from ..model.weighted_stacks import Frame, Stacks, Unit
from ..render.plotting.scene import shortened

_ROW = 20
_LETTER = 7.3  # the width of a monospace letter of 12 pixels
_PADDING = 3
_SCALES: dict[Unit, list[tuple[float, str]]] = {
    "nanoseconds": [(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")],
    "bytes": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
    "none": [(1, "")],
}


def _amount(weight: float, unit: Unit) -> str:
    size, symbol = next((it for it in _SCALES[unit] if weight >= it[0]), _SCALES[unit][-1])
    return (f"{weight / size:,.3f} {symbol}" if size > 1 else f"{weight:,} {symbol}").rstrip()


def _colour(frame: Frame, is_sampled: bool) -> str:
    """The same in every graph: blue for MPI, green for a region below sampled code, else warm."""
    shade = zlib.crc32(frame.name.encode()) % 256 / 255
    hue = 0.25 + 0.1 * shade if is_sampled and not frame.is_code else 0.02 + 0.12 * shade
    hue = 0.54 + 0.06 * shade if frame.name.startswith(("MPI_", "PMPI_")) else hue
    return "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, 0.72, 0.85)).hex()


def _box(name: str, details: str, x: float, y: int, width: float, fill: str) -> str:
    box = f'<rect x="{x:.2f}" y="{y}" width="{width:.2f}" height="{_ROW}" fill="{fill}" '
    box += 'stroke="#fff" stroke-width="0.5"/>'
    room = int((width - 2 * _PADDING) / _LETTER)
    if name and room >= min(text_width(name), 3):
        label = shortened(name, room, keeps_end=False)
        box += f'<text x="{x + _PADDING:.2f}" y="{y + 14}">{escape(label)}</text>'
    return f"<g><title>{escape(name)} ({details})</title>{box}</g>\n"


def write_flamegraph(
    stacks: Stacks, path: str, call_paths: bool, width: int, threshold: float, scalable: bool
) -> None:
    """`threshold` is the least share of the whole that is drawn."""
    stacks = stacks if call_paths else stacks.flat()
    nodes, (placed, whole, _) = stacks.laid_out(threshold)
    boxes = [(stacks.root, 0, 0.0, whole)]
    boxes += [(nodes[box.node], box.depth + 1, box.start, box.width) for box in placed]
    height = _ROW * (1 + max(depth for _, depth, *_ in boxes))
    size = "" if scalable else f' width="{width}" height="{height}"'
    with text_file(path) as file:
        file.write("" if scalable else '<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"{size}')
        file.write(' font-family="monospace" font-size="12" fill="#000">\n')
        for node, depth, left, weight in boxes:
            name, share = printable(node.frame.label), weight / whole if whole else 1
            calls = f", {counted(node.calls, stacks.counted)}" if node.calls else ""
            details = f"{_amount(weight, stacks.unit)}, {share:.2%}{calls}"
            x, y = width * left / max(whole, 1), height - _ROW * (depth + 1)
            fill = _colour(node.frame, stacks.is_sampled) if depth else "#ddd"
            file.write(_box(name, details, x, y, width * share, fill))
        file.write("</svg>\n")
