"""Weighted stacks as the table that cProfile writes and pstats reads."""

from __future__ import annotations

import marshal
import pstats
from collections import Counter, defaultdict
from types import SimpleNamespace
from typing import Any

from ..base.output_files import replacing
from ..model.weighted_stacks import Frame, Node, Stacks

Function = tuple[str, int, str]
_Edge = tuple[Function | None, Function]  # from None, it is the function under all its callers


def _function(frame: Frame, name: str) -> Function:
    return (frame.file, max(frame.line, 0), name) if frame.file else ("~", 0, name)


def _add(sums: list[int], node: Node, is_outermost: bool) -> None:
    values = node.calls * is_outermost, node.calls, node.own, node.total * is_outermost
    sums[:] = map(sum, zip(sums, values, strict=True))


def _edge_sums(stacks: Stacks, root: Function, call_paths: bool) -> dict[_Edge, list[int]]:
    """Primitive calls, calls, own and total. Of a recursion the outermost call is primitive."""
    sums: dict[_Edge, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    entered: list[tuple[_Edge, _Edge]] = []
    inside: Counter[_Edge] = Counter()
    for stack in stacks.walk():
        while len(entered) >= len(stack):
            inside.subtract(entered.pop())
        node, caller = stack[-1], entered[-1][0][1] if entered else root
        prefix = f"{caller[2]} > " if call_paths and entered else ""
        function = _function(node.frame, prefix + node.frame.name)
        entered.append(((None, function), (caller, function)))
        for edge in entered[-1]:
            _add(sums[edge], node, not inside[edge])
            inside[edge] += 1
    return sums


def stats_table(stacks: Stacks, call_paths: bool = True) -> dict[Function, Any]:
    """One more function calls all the roots, since viewers draw only one tree."""
    scale = 1e9 if stacks.unit == "nanoseconds" else 1.0
    root = ("~", 0, f"<{stacks.root.frame.name}>")
    # Sampled stacks are too deep to be names.
    sums = _edge_sums(stacks, root, call_paths and not stacks.is_sampled)
    in_roots = sum(node.total for node in stacks.root.children.values())
    whole = max(in_roots, sum(stack[-1].own for stack in stacks.walk()))
    table: dict[Function, Any] = {root: (1, 1, 0.0, whole / scale, {})}
    for (caller, function), (primitive, calls, own, total) in sums.items():
        if caller is None:
            table[function] = primitive, calls, own / scale, total / scale, {}
        else:  # here cProfile has the two counts the other way round
            table[function][4][caller] = calls, primitive, own / scale, total / scale
    return table


def as_pstats(stacks: Stacks, call_paths: bool = True) -> pstats.Stats:
    profiler: Any = SimpleNamespace(stats=stats_table(stacks, call_paths), create_stats=lambda: 0)
    return pstats.Stats(profiler)


def write_prof(stacks: Stacks, path: str, call_paths: bool = True) -> None:
    with replacing(path) as file:
        marshal.dump(stats_table(stacks, call_paths), file)
