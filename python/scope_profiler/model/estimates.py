"""What a sampled quantity gives a comparison: values, and how uncertain they are."""

from __future__ import annotations

from typing import NamedTuple

from ..format.tables import Rows
from .stacks import Frame


class Estimate(NamedTuple):
    """Of a line or function, or of what has this name. The arrays go by `Estimates.ranks`."""

    subject: Frame | str
    values: Rows
    variances: Rows


class Estimates(NamedTuple):
    """One quantity in one run. `whole` is what a share is a share of."""

    ranks: list[int]
    whole: float
    rows: list[Estimate]
