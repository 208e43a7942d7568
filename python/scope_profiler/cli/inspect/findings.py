"""The findings and the notes."""

from __future__ import annotations

from rich.console import Console
from rich.padding import Padding

from ...analysis import Efficiency, Finding
from ...base.filters import is_chosen
from ...base.words import counted, duration
from ...model.findings import kind_title, ranked_notes
from ..display import text
from .view import Document, View

_NEVER_HIDDEN = ("dead_ranks", "failed_ranks", "missing_ranks")


def _is_shown(finding: Finding, view: View) -> bool:
    filters = view.arguments.include, view.arguments.exclude
    has_region = finding.region is None or is_chosen(finding.region, *filters)
    has_rank = not view.ranks or not finding.ranks or not set(view.ranks).isdisjoint(finding.ranks)
    return finding.kind in _NEVER_HIDDEN or (has_region and has_rank)


def describe(view: View) -> Document:
    findings = [vars(finding) for finding in view.diagnosis.findings if _is_shown(finding, view)]
    notes = view.diagnosis.notes + ranked_notes(view.results.notes)
    if hidden := len(view.diagnosis.findings) - len(findings):
        notes.append(f"The filters hide {counted(hidden, 'finding')} on other regions or ranks.")
    return {"findings": findings, "notes": notes}


def _cost(seconds: float | None, run: Efficiency | None) -> str:
    if seconds is None:
        return ""
    if seconds == 0:
        return " (costs no run time)"
    if not run or seconds >= run.seconds:
        return f" (costs the whole run, {duration(seconds)})"
    return f" (costs {duration(seconds)}, {seconds / run.seconds:.0%} of the run)"


def show(console: Console, view: View, document: Document) -> None:
    if not document["findings"]:
        so_far = " so far" if view.diagnosis.running_ranks else ""
        console.print(text(f"No findings{so_far}.", "bold"))
    for number, finding in enumerate(document["findings"], 1):
        title = text(f"{number}. {kind_title(finding['kind'])}: {finding['message']}", "bold")
        console.print(title + text(_cost(finding["seconds"], view.diagnosis.efficiency)))
        for line in (*finding["evidence"], f"Next: {finding['next_step']}"):
            console.print(Padding.indent(text(line), 3))
    for note in document["notes"]:
        console.print(text(f"Note: {note}", "dim"))
