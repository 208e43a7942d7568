"""The messages of MPI calls."""

from .findings import findings as findings
from .section import sections as sections
