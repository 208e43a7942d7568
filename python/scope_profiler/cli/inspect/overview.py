"""The run in a line, and its efficiencies. Both are of all ranks."""

from __future__ import annotations

from dataclasses import asdict

from rich.console import Console

from ...base.filters import is_chosen
from ...base.words import counted, duration, name_ranks
from ...model.endings import run_state
from ..display import add_row, stacked_table, text
from .view import Document, View, heading

_MOST_EFFICIENCIES = 8


def describe(view: View) -> Document:
    results, diagnosis = view.results, view.diagnosis
    filters = view.arguments.include, view.arguments.exclude
    ended = run_state(view.selection.tables.rank_info)
    return {
        "label": results.label,
        "command": results.metadata.get("command"),
        "state": "running" if diagnosis.running_ranks else ended,
        "running_ranks": diagnosis.running_ranks,
        "num_ranks": results.num_ranks,
        "num_nodes": results.num_nodes,
        "selected_ranks": view.ranks,
        "wall_clock_seconds": results.total_time,
        "mpi_share": diagnosis.mpi_share,
        "efficiency": asdict(diagnosis.efficiency) if diagnosis.efficiency else None,
        "region_efficiencies": [
            asdict(row)
            for row in diagnosis.region_efficiencies
            if is_chosen(row.region or "", *filters)
        ],
    }


def _facts(document: Document, is_cut: bool) -> list[str]:
    facts = [counted(document["num_ranks"], "rank")]
    if document["num_nodes"]:
        facts[0] += f" on {counted(document['num_nodes'], 'node')}"
    state, seconds = document["state"], document["wall_clock_seconds"]
    if seconds is not None and seconds >= 0:
        facts.append(f"wall time {'at least ' * is_cut}{duration(seconds)}")
    if state == "running":
        facts.append(name_ranks(document["running_ranks"]) + " still running")
    if state == "failed":
        facts.append("failed")
    if document["efficiency"] and document["mpi_share"] is not None and not is_cut:
        facts.append(f"{duration(document['efficiency']['seconds'])} after start-up")
        facts.append(f"{document['mpi_share']:.0%} of that in MPI calls")
    return facts


def show(console: Console, view: View, document: Document) -> None:
    heading(console, str(document["label"] or document["command"] or "Run"))
    is_cut = bool((view.selection.tables.rank_info["status"] == b"unfinished").any())
    console.print(text(", ".join(_facts(document, is_cut))))
    if not (run := document["efficiency"]) or run["ranks"] < 2:
        return
    table = stacked_table(
        ("efficiency of", ""),
        ("ranks", "compared"),
        ("time", "max"),
        ("parallel", ""),
        ("load balance", ""),
        ("communication", ""),
    )
    for row in [run, *document["region_efficiencies"][:_MOST_EFFICIENCIES]]:
        fractions = row["parallel"], row["load_balance"], row["communication"]
        add_row(
            table,
            "the run" if row["region"] is None else f"  {row['region']}",
            f"{row['ranks']:,}",
            duration(row["seconds"]),
            *("-" if fraction is None else f"{fraction:.0%}" for fraction in fractions),
        )
    heading(console, "Efficiencies", "over all ranks")
    console.print(table)
