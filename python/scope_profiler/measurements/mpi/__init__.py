"""The messages of MPI calls."""

from .findings import findings as findings
