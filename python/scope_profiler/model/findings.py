"""What the analysis reports."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ..base.words import name_ranks

SECOND = 1e9


@dataclass(frozen=True)
class Finding:
    """One problem of a run.

    `ranks` caused it, in `region` if it has one. `seconds` is the run time that it costs, which is
    the time that all ranks lost over their number, or None if a profile cannot tell. `evidence` are
    sentences, and `values` the numbers in them. Names in all of these are the user's, unescaped.
    """

    kind: str
    region: str | None
    ranks: list[int]
    seconds: float | None
    message: str
    evidence: list[str]
    next_step: str
    values: dict[str, Any] = field(default_factory=dict)


def kind_title(kind: str) -> str:
    """Such as `Shared CPUs`. Processing units and NUMA are acronyms."""
    words = kind.replace("_", " ").capitalize()
    return re.sub(r"(?i)\b(\wpu(?=s?\b)|numa\b)", lambda found: found[0].upper(), words)


def ranked_notes(notes: dict[str, list[int]]) -> list[str]:
    """The results' notes as sentences."""
    return [f"{name_ranks(at).capitalize()}: {note}" if at else note for note, at in notes.items()]
