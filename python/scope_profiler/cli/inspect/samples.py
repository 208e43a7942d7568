"""The lines and functions that samples found most often."""

from __future__ import annotations

from rich.console import Console

from ...base.words import brief, counted, duration, name_ranks
from ..display import add_row, stacked_table, text
from .view import Document, View, heading

_WIDEST_TEXT = 48
_FEWEST_USEFUL = 100


def describe(view: View) -> Document:
    arguments, all_samples = view.arguments, view.results.samples
    if not all_samples and view.results.metadata.get("option_sample", "0") == "0":
        return {"samples": None}
    samples = all_samples.select(
        arguments.include, arguments.exclude, view.ranks, arguments.file, arguments.exclude_file
    )
    limits = arguments.top, arguments.threshold
    return {
        "samples": {
            "count": samples.count,
            "cpu_seconds": samples.time,
            "ranks": samples.ranks,
            "lines": [spot.to_dict() for spot in samples.lines(*limits)],
            "functions": [spot.to_dict() for spot in samples.functions(*limits)],
        }
    }


def _shortened(words: str) -> str:
    return words if len(words) <= _WIDEST_TEXT else words[: _WIDEST_TEXT - 3] + "..."


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if part >= whole / 200 > 0 else ""


def _spread(spot: Document, has_ranks: bool) -> list[str]:
    spread = [duration(spot["max_time"]), str(spot["max_rank"])] * has_ranks
    return [f"{spot['share']:.1%}", duration(spot["mean_time"]), *spread]


def _spread_columns(title: str, has_ranks: bool) -> list[tuple[str, str]]:
    spread = [(title, "max"), ("rank", "of max")] * has_ranks
    return [("share", ""), (title, "mean" * has_ranks), *spread]


def _show_lines(console: Console, lines: list[Document], has_ranks: bool) -> None:
    has_python = any(line["kind"] == "python" for line in lines)
    parts = ["Python", "native", "system"] if has_python else ["system"]
    has_regions = any(len(line["regions"]) > 1 for line in lines)
    columns = [("line", ""), ("source", "or function"), *[("region", "mostly")] * has_regions]
    numbers = [*_spread_columns("CPU time", has_ranks), *((part, "") for part in parts)]
    table = stacked_table(*columns, *numbers, left=len(columns))
    for line in lines:
        region = line["regions"][-1] if len(line["regions"]) > 1 else ""
        add_row(
            table,
            line["place"],
            _shortened(line["text"].strip() or brief(line["function"])),
            *[region] * has_regions,
            *_spread(line, has_ranks),
            *(_share(line[f"{part.lower()}_time"], line["time"]) for part in parts),
        )
    console.print(table)


def _show_functions(console: Console, samples: Document, has_ranks: bool) -> None:
    numbers = [*_spread_columns("own time", has_ranks), ("share", "with callees")]
    table = stacked_table(("function", ""), ("where", "mostly"), *numbers, left=2)
    for spot in samples["functions"]:
        inclusive = f"{spot['inclusive_time'] / samples['cpu_seconds']:.1%}"
        add_row(table, brief(spot["function"]), spot["place"], *_spread(spot, has_ranks), inclusive)
    console.print(table)


def show(console: Console, view: View, document: Document) -> None:
    if not (samples := document["samples"]):
        return
    if not samples["count"]:
        cause = "the filters leave none" if view.results.samples else "too little CPU time was used"
        heading(console, "No samples:", "see the notes" if view.results.notes else cause)
        return
    has_ranks = len(samples["ranks"]) > 1
    ranks = f"{'over' if has_ranks else 'on'} {name_ranks(samples['ranks'])}"
    amount = f"{counted(samples['count'], 'sample')} of {duration(samples['cpu_seconds'])}"
    rough = ", so these are rough" * (samples["count"] < _FEWEST_USEFUL)
    heading(console, "Hottest lines", f"{ranks}; {amount}{rough}")
    if samples["lines"]:
        _show_lines(console, samples["lines"], has_ranks)
    else:
        console.print(text(f"No line in the chosen files has {view.arguments.threshold:g}% of it."))
    if samples["functions"]:
        heading(console, "Hottest functions", ranks)
        _show_functions(console, samples, has_ranks)
