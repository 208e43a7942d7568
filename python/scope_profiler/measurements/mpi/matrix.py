"""Who sends how much to whom."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.errors import NoDataError
from ...format.stream import open_stream
from ...format.tables import Rows
from ...model.bins import RankBins
from ...model.view import View


@dataclass(frozen=True)
class CommunicationMatrix:
    """Sums of point-to-point sends, with a row per sending bin and a column per receiving bin."""

    bins: RankBins
    messages: Rows
    bytes: Rows
    notes: list[str]


def communication_matrix(view: View, max_bins: int = 256) -> CommunicationMatrix:
    """Among the chosen ranks. The profile does not split it by region."""
    bins = RankBins.of(np.array(view.ranks), max_bins)
    side, count = len(bins.first), len(view.has_rank)
    bin_of = np.append(np.where(view.has_rank, (np.cumsum(view.has_rank) - 1) // bins.size, -1), -1)
    sums = np.zeros((2, side * side))
    with open_stream(view.tables) as stream:
        for rows in stream.pieces("message_matrix"):
            senders, receivers = (
                bin_of[np.clip(rows[end], -1, count)] for end in ("sender", "receiver")
            )
            is_kept = (senders >= 0) & (receivers >= 0)
            cells = (senders * side + receivers)[is_kept]
            for total, column in zip(sums, ("messages", "bytes"), strict=True):
                total += np.bincount(cells, rows[column][is_kept], side * side)
    if not sums[0].any():
        among = " among the chosen ranks" if len(view.ranks) < count else ""
        raise NoDataError(f"{view.label} has no point-to-point MPI messages{among}")
    notes = []
    if bins.size > 1:
        notes.append(f"{len(view.ranks):,} ranks in bins of {bins.size}; a cell is their sum.")
    messages, sizes = sums.reshape(2, side, side).astype(np.int64)
    return CommunicationMatrix(bins, messages, sizes, notes)
