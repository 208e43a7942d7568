"""Finds out what slowed a run down. Every front end shows what `diagnose` returns.

docs/diagnosis.md has the methods and their thresholds.
"""

from .diagnosis import TIMELINE_LIMIT, Diagnosis, diagnose
from .efficiency import Efficiency
from .findings import Finding

__all__ = ["TIMELINE_LIMIT", "Diagnosis", "Efficiency", "Finding", "diagnose"]
