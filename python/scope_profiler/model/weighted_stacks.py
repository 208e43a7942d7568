"""Weighted stacks: all that the writers of pstats, folded stacks and flame graphs need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .flames import Layout, flame_layout

Unit = Literal["nanoseconds", "bytes", "none"]  # as speedscope spells them


class Frame(NamedTuple):
    """A region, or with `is_code` a line of a function. `place` is its file and line in short."""

    name: str
    file: str = ""
    line: int = -1
    place: str = ""
    is_code: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.place})" if self.place else self.name


@dataclass(eq=False)
class Node:
    """A frame under one chain of callers. `own` leaves out the callees, and `total` has them."""

    frame: Frame
    own: int = 0
    total: int = 0
    calls: int = 0
    children: dict[Frame, Node] = field(default_factory=dict, repr=False)

    def child(self, frame: Frame) -> Node:
        if frame not in self.children:
            self.children[frame] = Node(frame)
        return self.children[frame]


class Stacks:
    """A tree under `root`, which stands for the whole, and is in no stack.

    `counted` is what a node's `calls` count: calls, samples or allocations, or nothing.
    """

    def __init__(self, name: str, unit: Unit = "nanoseconds", counted: str = "call") -> None:
        self.root = Node(Frame(name))
        self.unit, self.counted = unit, counted

    @property
    def is_sampled(self) -> bool:
        return self.counted != "call"

    def add(self, frames: Iterable[Frame], weight: int, count: int = 1) -> None:
        """A stack, outermost frame first, seen `count` times with `weight` in all."""
        node = self.root
        for frame in frames:
            node = node.child(frame)
            node.total += weight
            node.calls += count
        node.own += weight

    def walk(self) -> Iterator[list[Node]]:
        """Each stack, before those that extend it. The list is used again for the next."""
        stack: list[Node] = []
        pending = [(0, node) for node in reversed(self.root.children.values())]
        while pending:
            depth, node = pending.pop()
            stack[depth:] = [node]
            yield stack
            pending += [(depth + 1, child) for child in reversed(node.children.values())]

    def laid_out(self, least_share: float, most: int | None = None) -> tuple[list[Node], Layout]:
        """As a flame graph, with the nodes that its boxes refer to."""
        numbers, parents = dict[Node, int](), list[int]()
        for stack in self.walk():
            numbers[stack[-1]] = len(parents)
            parents.append(numbers[stack[-2]] if len(stack) > 1 else -1)
        return list(numbers), flame_layout(parents, [it.own for it in numbers], least_share, most)

    def flat(self) -> Stacks:
        """One stack for each frame, with its own weight under all callers."""
        flat = Stacks(self.root.frame.name, self.unit, self.counted)
        for node in (stack[-1] for stack in self.walk()):
            of_callees = sum(child.calls for child in node.children.values()) * self.is_sampled
            flat.add([node.frame], node.own, node.calls - of_callees)
        return flat
