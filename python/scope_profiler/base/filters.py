"""The filters on regions and ranks, from the forms in which users may give them."""

from __future__ import annotations

from _collections_abc import Iterable  # is loaded already, unlike collections

Words = str | Iterable[str]
Patterns = Words | None
Ranks = int | Iterable[int] | None


def as_tuple(words: Patterns) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(() if words is None else words)


def as_patterns(patterns: Patterns) -> tuple[str, ...] | None:
    """The patterns as a tuple, since a generator can be read only once. None is no filter."""
    return None if patterns is None else as_tuple(patterns)


def as_ranks(ranks: Ranks) -> set[int] | None:
    if ranks is None:
        return None
    return set(ranks) if hasattr(ranks, "__iter__") else {ranks.__index__()}


def is_chosen(name: str, include: Patterns, exclude: Patterns) -> bool:
    """The patterns match at the name's start. For several names, they must be no generators."""
    from re import match

    if include is not None and not any(match(pattern, name) for pattern in as_tuple(include)):
        return False
    return not any(match(pattern, name) for pattern in as_tuple(exclude))
