"""How a run and its ranks ended, from /rank_info."""

from __future__ import annotations

import numpy as np

from ..format.tables import Rows
from .arrays import optional_column

DIED_AFTER_FINALIZE = -2  # as an exit status


def has_failed(info: Rows) -> Rows:
    """By rank: it exited with an error, or died after MPI_Finalize."""
    status = optional_column(info, "exit_status")
    failed: Rows = (status > 0) | (status == DIED_AFTER_FINALIZE)
    return failed


def rank_states(info: Rows) -> Rows:
    """By rank, its `status`, but `failed` for one that finished badly."""
    return np.where(has_failed(info) & (info["status"] == b"finished"), b"failed", info["status"])


def run_state(info: Rows) -> str:
    """`finished`, `failed`, `unfinished` or `partial`, as docs/compare.md has them."""
    states = rank_states(info)
    is_cut_off = (states == b"unfinished") & ~has_failed(info)
    if is_cut_off.any() and b"failed" not in states.tolist():
        return "unfinished"
    if has_failed(info).any():
        return "failed"
    return "partial" if b"missing" in states.tolist() else "finished"
