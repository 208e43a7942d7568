"""The noise rule: whether two sets of runs differ by more than chance.

`diff`, `check`, `benchmark`, the comparison report, the magics and MCP all take their verdict from
here. The difference of the two means is noise if it lies in its 95 % confidence interval around 0.

- With repeated runs, the interval is that of Welch's t-test. A side with one run is taken to
  scatter as the other does. Few runs give a wide band: 4.3 standard errors for two on each side,
  2.3 for five, and 1.96 for very many.
- A sampled value is uncertain even in one run, and its band is never narrower than that.
- Single runs of what was not sampled have no band, so any difference counts.

So chance alone is called better or worse once in 20 comparisons. The rule cannot see a machine
whose load changed between the two sets. How large a real change must be to matter is not part of
it: that is the user's threshold, or the default limits of `check` (limits.py).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

ROUNDING = 1e-9  # relative; values that differ by less are the same

_NORMAL_QUANTILE = 1.96
# Student's quantile, as a series in 1 / degrees of freedom. The last term makes it exact for one.
_STUDENT_SERIES = (_NORMAL_QUANTILE, 2.3723, 2.8225, 2.5558, 1.5895, 1.406)


class Repeats(NamedTuple):
    """One value over the runs of one side. `variance` is None for a single run."""

    runs: int
    mean: float
    variance: float | None

    @staticmethod
    def of(values: Sequence[float]) -> Repeats:
        count, mean = len(values), fmean(values)
        squares = math.fsum((value - mean) ** 2 for value in values)
        return Repeats(count, mean, squares / (count - 1) if count > 1 else None)


def _welch_band(old: Repeats, new: Repeats) -> float | None:
    if old.variance is None or new.variance is None:
        variance = new.variance if old.variance is None else old.variance
        if variance is None:
            return None
        parts = [(variance / old.runs + variance / new.runs, old.runs + new.runs - 2)]
    else:
        parts = [(old.variance / old.runs, old.runs - 1), (new.variance / new.runs, new.runs - 1)]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0
    per_freedom = sum((part / variance) ** 2 / freedom for part, freedom in parts)
    quantile = sum(term * per_freedom**power for power, term in enumerate(_STUDENT_SERIES))
    return quantile * math.sqrt(variance)


def judge(
    old: Repeats, new: Repeats, higher_is_better: bool = False, sampling_variance: float = 0.0
) -> tuple[str, float | None]:
    """Returns "same", "noise", "better" or "worse", and half the width of the band, if any.

    `sampling_variance` is that of the difference of the means.
    """
    band = _welch_band(old, new)
    if sampling_variance:
        band = max(band or 0, _NORMAL_QUANTILE * math.sqrt(sampling_variance))
    if math.isclose(old.mean, new.mean, rel_tol=ROUNDING):
        return "same", band
    if band is not None and abs(new.mean - old.mean) <= band:
        return "noise", band
    return "better" if (new.mean > old.mean) == higher_is_better else "worse", band
