"""The source of each function whose lines were timed, with their times."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...base.filters import is_chosen
from ...model.arrays import Groups, max_by, pair_keys, sum_by
from ...model.blocks import Block, Column, Detail, Listing, Note, Section, more, of_ranks
from ...model.view import View
from .data import Lines

_HOT_SHARE = 0.2


def _columns(ranks: list[int]) -> Iterator[Column]:
    yield Column("hits", "hits", "count", of_ranks("sum", ranks))
    yield Column("time", "mean_seconds", "s", of_ranks("mean", ranks))
    if len(ranks) > 1:
        yield Column("time", "max_seconds", "s", "max of ranks")
    yield Column("per hit", "hit_seconds", "s")
    yield Column("share", "pct", "%", has_bar=True)


def listings(view: View) -> Iterator[Listing]:
    """Means are over the ranks that have any lines."""
    found, width = Lines(view), len(view.has_rank)
    rows, ids, texts = found.rows, found.ids, found.texts
    if not len(rows):
        return
    groups, ranks = Groups(pair_keys(ids, rows["rank"], width)), np.unique(rows["rank"]).tolist()
    most = max_by(groups.keys // width, groups.sum(rows["time_ns"]), len(texts)) / 1e9
    hits, total = (sum_by(ids, rows[name], len(texts)) for name in ("hits", "time_ns"))
    for (file, function, first_line, region), lines in found.functions.items():
        ran = {line: id for line, id in lines.items() if hits[id]}
        if not ran or not all(is_chosen(region, *patterns) for patterns in view.filters):
            continue
        whole, text = total[list(ran.values())].sum(), {n: texts[id] for n, id in lines.items()}
        listing = Listing(file, function, first_line, text, region, whole / len(ranks) / 1e9)
        listing.columns = list(_columns(ranks))
        for line, id in ran.items():
            listing.rows[line] = {
                "hits": int(hits[id]),
                "mean_seconds": total[id] / len(ranks) / 1e9,
                "max_seconds": most[id],
                "hit_seconds": total[id] / hits[id] / 1e9,
                "pct": 100 * total[id] / (whole or 1),
            }
        listing.hot_lines = {line for line, id in ran.items() if total[id] >= _HOT_SHARE * whole}
        yield listing


def sections(view: View, detail: Detail) -> Iterator[Section]:
    """A page has them among its source code. Text has them only on request."""
    if detail.is_page:
        yield Section("lines", "Lines", listings=list(listings(view)))
    elif detail.is_named:
        longest = sorted(listings(view), key=lambda listing: -listing.seconds)
        blocks: list[Block] = [
            it.table(f"Lines of {it.function}", f"({it.file}), in {it.region}")
            for it in longest[: detail.top]
        ]
        if rest := more(len(longest) - detail.top, "function"):
            blocks.append(Note(f"... and {rest}; see --top", ""))
        yield Section("lines", "Lines", blocks)
