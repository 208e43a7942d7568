"""Finds out what slowed a run down (`diagnose`), and what changed between runs (`compare`).

Every front end shows what these return.
"""

from ..model.findings import Finding
from .changes import Change
from .comparison import Comparison, compare
from .diagnosis import TIMELINE_LIMIT, Diagnosis, diagnose
from .efficiency import Efficiency

__all__ = [
    "TIMELINE_LIMIT",
    "Change",
    "Comparison",
    "Diagnosis",
    "Efficiency",
    "Finding",
    "compare",
    "diagnose",
]
