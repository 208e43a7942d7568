"""Shows what slowed a run down, the costliest finding first, and then an overview of the run.

A finding names the ranks and the region that caused it, the run time that it costs, the evidence,
and what to do next. Waiting is charged to where it was caused, not to where the ranks waited.
"""

from __future__ import annotations

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.padding import Padding

from ..analysis import TIMELINE_LIMIT, Diagnosis, Efficiency, Finding, diagnose
from ..analysis.findings import counted, duration, name_ranks
from ..analysis.outline import Node, outline
from ._common import open_profile, print_json
from ._display import add_row, new_console, new_table, text

if TYPE_CHECKING:
    from .._results import ProfilingResults

_MOST_EFFICIENCIES = 8


def _positive(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {word!r}")
    return int(word)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a profile; journals are merged if need be")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.add_argument(
        "--top",
        type=_positive,
        default=20,
        metavar="N",
        help="show the N longest call paths (default: %(default)s)",
    )
    parser.add_argument(
        "--timeline",
        action=argparse.BooleanOptionalAction,
        help="trace single waits to their causes, or do not; without either, timelines of up to "
        f"{TIMELINE_LIMIT:,} events and messages are read",
    )


def run(arguments: argparse.Namespace) -> int:
    results = open_profile(arguments.file)
    diagnosis = diagnose(results, timeline=arguments.timeline)
    nodes, left_out = outline(results, arguments.top)
    notes = diagnosis.notes + [
        f"{name_ranks(ranks).capitalize()}: {note}" if ranks else note
        for note, ranks in results.notes.items()
    ]
    if arguments.json:
        tree = {"call_tree": [asdict(node) for node in nodes], "call_paths_left_out": left_out}
        print_json(_document(results, diagnosis) | tree | {"notes": notes})
        return 0
    console = new_console()
    _print_findings(console, diagnosis)
    for note in notes:
        console.print(text(f"Note: {note}", "dim"))
    _print_run(console, results, diagnosis)
    _print_efficiencies(console, diagnosis)
    _print_tree(console, nodes, left_out)
    return 0


def _document(results: ProfilingResults, diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "findings": [vars(finding) for finding in diagnosis.findings],
        "file_path": str(results.file_path),
        "label": results.label,
        "command": results.metadata.get("command"),
        "num_ranks": results.num_ranks,
        "num_nodes": results.num_nodes,
        "wall_clock_seconds": results.total_time,
        "mpi_share": diagnosis.mpi_share,
        "efficiency": asdict(diagnosis.efficiency) if diagnosis.efficiency else None,
        "region_efficiencies": [asdict(row) for row in diagnosis.region_efficiencies],
    }


def _cost(finding: Finding, run: Efficiency | None) -> str:
    if finding.seconds is None:
        return "cost unknown"
    if finding.seconds == 0:
        return "costs no run time"
    if not run or finding.seconds >= run.seconds:
        return f"costs the whole run, {duration(finding.seconds)}"
    return f"costs {duration(finding.seconds)}, {finding.seconds / run.seconds:.0%} of the run"


def _print_findings(console: Console, diagnosis: Diagnosis) -> None:
    if not diagnosis.findings:
        console.print(text("No findings.", "bold"))
    for number, finding in enumerate(diagnosis.findings, 1):
        kind = finding.kind.replace("_", " ").capitalize().replace("cpus", "CPUs")
        title = text(f"{number}. {kind.replace('Numa', 'NUMA')}: {finding.message}", "bold")
        console.print(title + text(f" ({_cost(finding, diagnosis.efficiency)})"))
        for line in (*finding.evidence, f"Next: {finding.next_step}"):
            if console.is_terminal:
                console.print(Padding.indent(text(line), 3))
            else:  # without the blanks that would fill the line
                console.print(text(f"   {line}"))


def _print_run(console: Console, results: ProfilingResults, diagnosis: Diagnosis) -> None:
    facts = [counted(results.num_ranks, "rank")]
    if results.num_nodes:
        facts[0] += f" on {counted(results.num_nodes, 'node')}"
    is_cut_short = any(rank["status"] == "unfinished" for rank in results.rank_info)
    if results.total_time is not None and results.total_time >= 0:
        facts.append(f"wall time {'at least ' * is_cut_short}{duration(results.total_time)}")
    if diagnosis.efficiency and diagnosis.mpi_share is not None and not is_cut_short:
        facts.append(f"{duration(diagnosis.efficiency.seconds)} after start-up")
        facts.append(f"{diagnosis.mpi_share:.0%} of that in MPI calls")
    console.print()
    console.print(text(str(results.label or results.metadata.get("command", "Run")), "bold"))
    console.print(text(", ".join(facts)))


def _print_efficiencies(console: Console, diagnosis: Diagnosis) -> None:
    if not diagnosis.efficiency or diagnosis.efficiency.ranks < 2:
        return
    numbers = ("ranks", "max time", "parallel", "load balance", "communication")
    table = new_table("efficiency of", *numbers, right=numbers)
    for row in [diagnosis.efficiency, *diagnosis.region_efficiencies[:_MOST_EFFICIENCIES]]:
        fractions = row.parallel, row.load_balance, row.communication
        add_row(
            table,
            "the run" if row.region is None else f"  {row.region}",
            f"{row.ranks:,}",
            duration(row.seconds),
            *("-" if fraction is None else f"{fraction:.0%}" for fraction in fractions),
        )
    console.print()
    console.print(table)


def _print_tree(console: Console, nodes: list[Node], left_out: int) -> None:
    console.print()
    if not nodes:
        console.print(text("No region was recorded."))
        return
    numbers = ("all calls", "ranks", "mean time", "max time", "slowest")
    table = new_table("call tree", *numbers, right=numbers)
    for node in nodes:
        add_row(
            table,
            "  " * (len(node.path) - 1) + node.path[-1],
            f"{node.calls:,}" + f" + {node.open_calls:,} open" * (node.open_calls > 0),
            f"{node.ranks:,}",
            *("-" if s is None else duration(s) for s in (node.mean_seconds, node.max_seconds)),
            "-" if node.slowest_rank is None else str(node.slowest_rank),
        )
    console.print(table)
    if left_out:
        console.print(text(f"... and {counted(left_out, 'shorter call path')}; see --top"))
