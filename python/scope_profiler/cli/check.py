"""Exits with status 1 if a region of the candidate is worse than in the baseline; for CI.

Either side may be a quoted glob pattern, such as 'before/*.h5'. Its runs are averaged, and a change
within their 95% confidence interval is noise, which passes. A run whose ranks did not all finish,
or ended with an error, fails, and so does a metric that no region has on both sides.

With neither --max-regression nor --min-change, a region may be worse by 15%, and by what short
regions, start-up and waiting for a CPU explain. With one of them, the other is 0.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator

from ..analysis import Change, Comparison
from ..analysis.limits import USUAL_PCT, DefaultLimits
from ..base.words import counted, listed
from ..model.blocks import Note
from ..model.text import print_sections
from ..views.comparison import comparison_sections
from . import comparing
from .common import print_json
from .values import amount, percent_change


def add_arguments(parser: argparse.ArgumentParser) -> None:
    comparing.add_arguments(parser, "total")
    add = parser.add_argument
    help = "by how many percent a region may be worse (default: see above)"
    add("--max-regression", type=percent_change, metavar="PCT", help=help)
    help = "pass a change of up to this amount, in the metric's unit: seconds, or bytes"
    add("--min-change", type=amount, metavar="AMOUNT", help=help)
    add("--fail-on-new", action="store_true", help="fail if the baseline lacks a region")


def _beyond_limits(comparison: Comparison, sides: comparing.Sides) -> list[Change]:
    limits = DefaultLimits(*([run.view for run in side] for side in sides))
    metrics, ranks = {metric.key: metric for metric in comparison.metrics}, len(comparison.ranks)
    return [
        change
        for change in comparison.regressions()
        if limits.are_exceeded(change, metrics[change.metric], ranks if change.rank is None else 1)
    ]


def _judge(arguments: argparse.Namespace) -> tuple[Comparison, list[Change], float]:
    """Returns the comparison, its violations, and the percentage that is allowed."""
    sides = comparing.open_sides(arguments)
    comparison = comparing.compared(arguments, "delta", "total", sides)
    allowed, least = arguments.max_regression, arguments.min_change
    if allowed is None and least is None:
        allowed, worse = USUAL_PCT, _beyond_limits(comparison, sides)
    else:
        allowed = allowed or 0
        worse = [c for c in comparison.regressions() if c.exceeds(allowed, least or 0)]
    new = [c for c in comparison.changes if c.status == "new" and arguments.fail_on_new]
    return comparison, worse + new, allowed


def _count(comparison: Comparison, changes: list[Change]) -> Counter[str]:
    """How many regions, lines and functions they are of."""
    subjects = {metric.key: metric.subject for metric in comparison.metrics}
    distinct = dict.fromkeys((subjects[change.metric], change.region) for change in changes)
    return Counter(subject for subject, _ in distinct)


def _in_words(counts: Counter[str]) -> str:
    return " and ".join(counted(count, subject) for subject, count in counts.items())


def _failures(comparison: Comparison, violations: list[Change], allowed: float) -> Iterator[str]:
    for status, what in (("worse", f"worse by more than {allowed:g}%"), ("new", "new")):
        if counts := _count(comparison, [c for c in violations if c.status == status]):
            yield f"{_in_words(counts)} {'are' if counts.total() > 1 else 'is'} {what}"
    if incomplete := comparison.baseline.incomplete + comparison.candidate.incomplete:
        yield f"not every rank finished in {listed(incomplete)}"
    if failed := comparison.baseline.failed + comparison.candidate.failed:
        yield f"a rank ended with an error in {listed(failed)}"
    measured = {change.metric for change in comparison.changes if change.delta is not None}
    for metric in comparison.metrics:
        if metric.key not in measured:
            yield f"no {metric.subject} has {metric.key} on both sides"


def _passed(comparison: Comparison, checked: Counter[str], allowed: float) -> str:
    verdict = f"Passed: of {_in_words(checked)}, none is worse by more than {allowed:g}%"
    is_excused = comparison.regressions(allowed)
    verdict += ", but for changes too small to count." if is_excused else "."
    for status in ("new", "gone"):
        if regions := sorted({c.region for c in comparison.changes if c.status == status}):
            verdict += f" {status.capitalize()}, and not compared: {listed(regions)}."
    return verdict


def run(arguments: argparse.Namespace) -> int:
    comparison, violations, allowed = _judge(arguments)
    failures = list(_failures(comparison, violations, allowed))
    checked = _count(comparison, [c for c in comparison.changes if c.delta is not None])
    if arguments.json:
        verdict = {"passed": not failures, "failures": failures, "regions_checked": checked.total()}
        rows = comparing.rows_of(comparison, violations, arguments.top)
        details = {"violations": rows, "violations_left_out": len(violations) - len(rows)}
        limit = {"max_regression_pct": allowed}
        print_json(verdict | limit | details | comparing.describe(comparison))
        return int(bool(failures))
    end = Note(_passed(comparison, checked, allowed), "good")
    if failures:
        end = Note(f"FAILED: {'; '.join(failures)}.", "bad")
    print_sections(comparison_sections(comparison, violations, arguments.top, end))
    return int(bool(failures))
