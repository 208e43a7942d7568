"""The page of one run."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..analysis.charts.regions import regions_of
from ..format.tables import ROOT_REGION
from ..model.blocks import Drawing, Facts, Fields, Section
from .charts import chart_section, converted_counters, flame, rank_heatmap, roofline
from .findings import efficiencies, facts, findings
from .metadata import metadata
from .page import Page, colors_of, describe_filters
from .placement import placement
from .regions import whole_tree
from .run import Run
from .sections import OF_CODE, OF_REGIONS, Builder
from .source import annotated_source
from .timeline import timeline

_SECTIONS: list[Builder] = [
    *(findings, efficiencies, whole_tree),
    partial(chart_section, "flame", "Flame graph", flame),
    *OF_CODE.values(),
    partial(chart_section, "timeline", "Timeline", timeline),
    partial(chart_section, "ranks", "Rank heatmap", rank_heatmap),
    *(*OF_REGIONS.values(), converted_counters),
    partial(chart_section, "roofline", "Roofline", roofline),
    placement,
]
_MOST_SHARES, _LEAST_SHARE = 8, 0.005


def _shares(run: Run) -> Iterator[Drawing]:
    """The regions with the most own time, and the rest."""
    names, own = run.view.regions.names, np.nan_to_num(run.view.regions.exclusive)
    shares = own / (own.sum() or 1)
    rows = [row for row in (-own).argsort()[:_MOST_SHARES].tolist() if shares[row] >= _LEAST_SHARE]
    parts = [{"region": names[row], "name": names[row], "share": shares[row]} for row in rows]
    for part in parts:
        if part["region"] == ROOT_REGION:
            start_up = "" if run.diagnosis.mpi_share is None else ", with start-up"
            part["name"] = f"outside all regions{start_up}"
    if (rest := shares.sum() - shares[rows].sum()) >= _LEAST_SHARE:
        parts.append({"region": None, "name": "other regions", "share": rest})
    if parts:
        yield Drawing("shares", parts)


def _subtitle(run: Run) -> str:
    found = run.results.metadata
    job = found.get("job_id") and f"job {found['job_id']}"
    started = str(found.get("timestamp", "")).replace("T", " ").replace("Z", " UTC")
    words = found.get("command"), job, started, *describe_filters(run.options)
    return " · ".join(str(word) for word in words if word)


def run_page(run: Run) -> Page:
    """Raises NoDataError if the run has no region that passes the filters, and no findings."""
    totals = run.view.regions
    if not len(totals) and (run.options.is_filtered or not run.diagnosis.findings):
        regions_of(run.view)  # it raises
    built = [section for build in _SECTIONS for section in build(run)]
    built.append(annotated_source(run, built))
    shown = [section for section in built if section.blocks and not section.absent]
    ids = {section.id for section in shown}
    absent = {it.title: it.absent for it in built if it.absent and it.id not in ids}
    details = [Fields("Not in this report", absent, is_open=True), *next(metadata(run)).blocks]
    return Page(
        run.label,
        _subtitle(run),
        [Facts("", list(facts(run))), *_shares(run)],
        [*shown, Section("details", "Details", details)],
        colors_of(run),
        dict(zip(totals.names, totals.region_ids.tolist(), strict=True)),
    )
