"""Matches messages and collectives, and finds who waited for whom, and how long.

A call waits for the last partner that arrived before it ended. Waits within the clocks' error are
ignored, and so are MPI_Probe, polling, one-sided calls and MPI-IO. Messages are read SLAB_ROWS at a
time. At most MOST_WAITS are kept: all long ones, and a weighted sample of the rest.
"""

from __future__ import annotations

import numpy as np

from ...format.stream import Stream
from ...format.tables import Rows
from ...model.arrays import latest_before, ordinals, pair_keys, run_starts
from ...model.main_threads.times import Times

SLAB_ROWS = 1 << 19
MOST_WAITS = 1 << 16
_SEND, _RECEIVE, _COLLECTIVE = range(3)  # a wait has the kind of the row that waits

# A wait lasts from `start` until the cause's `arrival`. The two ranks last met at `since`.
# `weight` is the time of all the waits that a sampled one stands for.
_INSTANTS = [(name, "i8") for name in ("since", "start", "arrival")]
_IDS = [(name, "i4") for name in ("kind", "lane", "path", "cause_lane")]
WAIT = np.dtype([*_INSTANTS, *_IDS, ("weight", "f8"), ("priority", "f8")])
_WAITER_COLUMNS = {"start": "start_ns", "kind": "kind", "lane": "lane", "path": "end_path"}


def can_pair(rows: Rows) -> Rows:
    """Which rows are sends or receives with a known peer and communicator."""
    is_known: Rows = (rows["peer"] >= 0) & (rows["communicator"] >= 0)
    return is_known & (rows["kind"] <= _RECEIVE)


def match_messages(rows: Rows) -> tuple[Rows, Rows]:
    """The row numbers of the sends that have a receive, and of those receives."""
    usable = np.flatnonzero(can_pair(rows))
    kind, rank, peer = (rows[name][usable] for name in ("kind", "rank", "peer"))
    pair = pair_keys(
        np.where(kind == _SEND, rank, peer), np.where(kind == _SEND, peer, rank), 2**31
    )
    context = pair_keys(rows["communicator"][usable], rows["tag"][usable], 2**32)
    order = np.lexsort((rows["posted_ns"][usable], kind, context, pair))
    pair, context, kind = pair[order], context[order], kind[order]
    starts = run_starts(pair, context)
    lengths = np.diff(starts, append=len(order))
    send_counts = np.add.reduceat((kind == _SEND).astype(int), starts) if len(order) else lengths
    send_count, ordinal = np.repeat(send_counts, lengths), ordinals(pair, context, kind)
    receives = np.flatnonzero((kind == _RECEIVE) & (ordinal < send_count))
    return usable[order[receives - send_count[receives]]], usable[order[receives]]


def _match_collectives(rows: Rows, sizes: Rows, errors: Rows) -> tuple[Rows, Rows, Rows]:
    """The row numbers in whole collectives; for each, that of the last member to arrive before it
    ended; and whether all ranks of the job had arrived by then.

    That rule needs no knowledge of the operation: the members of a broadcast may leave early.
    """
    communicators = rows["communicator"]
    usable = (rows["kind"] == _COLLECTIVE) & (communicators >= 0) & (communicators < len(sizes))
    members = np.flatnonzero(usable)
    members = members[np.lexsort([rows[n][members] for n in ("posted_ns", "rank", "communicator")])]
    ordinal = ordinals(communicators[members], rows["rank"][members])
    keys = pair_keys(communicators[members], ordinal, len(members))
    _, instance, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_whole = counts[instance] >= sizes[communicators[members]]
    members, instance = members[is_whole], instance[is_whole]
    # The place in the order of arrival stands in for the instant, so that both fit in one key.
    arrivals, stride = np.sort(rows["posted_ns"][members]), len(members) + 1
    arrived = pair_keys(instance, np.searchsorted(arrivals, rows["posted_ns"][members]), stride)
    ends = rows["end_ns"][members] + errors[rows["rank"][members]]
    ended = pair_keys(instance, np.searchsorted(arrivals, ends, side="right"), stride)
    order = np.argsort(arrived, kind="stable")
    first, after_last = np.searchsorted(arrived[order], [instance * stride, ended])
    last = order[np.maximum(after_last - 1, first)]
    return members, members[last], after_last - first == len(errors)


def _note_meetings(rows: Rows, waiters: Rows, waits: Rows, synchronised: Rows) -> None:
    """Two ranks meet when one waits for the other, in a collective that holds up all ranks, and
    in the previous call of the same kind with the same peer or communicator."""
    lane, cause_lane, start = waits["lane"], waits["cause_lane"], waits["start"]
    pairs = pair_keys(np.minimum(lane, cause_lane), np.maximum(lane, cause_lane), 2**31)
    partner = np.where(rows["kind"] == _COLLECTIVE, rows["communicator"], rows["peer"])
    series = pair_keys(pair_keys(rows["lane"], rows["kind"], 8), partner + 1, 2**31)
    waits["since"] = np.maximum.reduce(
        [
            latest_before(pairs, waits["arrival"], pairs, start),
            latest_before(rows["lane"][synchronised], rows["end_ns"][synchronised], lane, start),
            latest_before(series, rows["end_ns"], series[waiters], start),
        ]
    )


def _waits_of(rows: Rows, waiters: Rows, causes: Rows, errors: Rows) -> tuple[Rows, Rows]:
    """The rows that waited, and their waits. A call waits once, for the last rank that it needed.

    A send may have been done long before its call ended, so it counts only if nothing else does.
    """
    start, end = rows["start_ns"][waiters], rows["end_ns"][waiters]
    posted, error = rows["posted_ns"][causes], errors[rows["rank"][waiters]]
    arrival, lane = np.minimum(posted, end), rows["lane"][waiters]
    is_wait = (arrival - start > error) & (posted <= end + error)
    kept = np.flatnonzero(is_wait & (rows["rank"][waiters] != rows["rank"][causes]))
    is_send = rows["kind"][waiters] == _SEND
    kept = kept[np.lexsort((-arrival[kept], is_send[kept], start[kept], lane[kept]))]
    kept = kept[run_starts(lane[kept], start[kept])]
    waits = np.zeros(len(kept), WAIT)
    waits["arrival"], waits["cause_lane"] = arrival[kept], rows["lane"][causes[kept]]
    for name, column in _WAITER_COLUMNS.items():
        waits[name] = rows[column][waiters[kept]]
    return waiters[kept], waits


def _trace_slab(rows: Rows, sizes: Rows, errors: Rows) -> tuple[Rows, Rows]:
    """The waits, and the rows whose partners are still to come."""
    sends, receives = match_messages(rows)
    members, last_members, saw_all = _match_collectives(rows, sizes, errors)
    matched = np.concatenate([sends, receives, members])
    waiters, waits = _waits_of(
        rows, matched, np.concatenate([receives, sends, last_members]), errors
    )
    _note_meetings(rows, waiters, waits, members[saw_all])
    is_pending = (rows["kind"] == _COLLECTIVE) & (rows["communicator"] >= 0)
    is_pending |= can_pair(rows)
    is_pending[matched] = False
    return waits, rows[is_pending]


class _Sample:
    """Priority sampling: long waits are all kept, and sums over the sample are unbiased."""

    def __init__(self) -> None:
        self._waits = np.zeros(0, WAIT)
        self._threshold = 0.0
        self._generator = np.random.default_rng(0)

    def add(self, waits: Rows) -> None:
        waits["weight"] = waits["arrival"] - waits["start"]
        waits["priority"] = waits["weight"] / (1 - self._generator.random(len(waits)))
        waits = np.concatenate([self._waits, waits[waits["priority"] > self._threshold]])
        if len(waits) > MOST_WAITS:
            self._threshold = np.partition(waits["priority"], -MOST_WAITS - 1)[-MOST_WAITS - 1]
            waits = waits[waits["priority"] > self._threshold]
        self._waits = waits

    def result(self) -> Rows:
        self._waits["weight"] = np.maximum(self._waits["weight"], self._threshold)
        return self._waits


def _recorded_sizes(times: Times, stream: Stream) -> Rows:
    """How many rows make a collective whole, by communicator."""
    sizes = stream.column("communicators", "size")
    is_missing = times.tables.rank_info["status"] == b"missing"
    if is_missing.any():  # only the size of the world is then known for sure
        sizes = np.where(sizes == times.rank_count, (~is_missing).sum(), sizes)
    return sizes


def find_waits(times: Times, stream: Stream) -> tuple[Rows, bool]:
    """A sample of the waits between main threads, and whether it covers the whole run."""
    own_errors = np.maximum(times.rank_column("clock_error_ns"), 0).astype(np.int64)
    errors = own_errors + own_errors.max()
    sizes = _recorded_sizes(times, stream)
    lanes = times.tables.lanes
    is_main = (lanes["kind"] == b"main") & times.compared[lanes["rank"]]
    sample, unmatched = _Sample(), None
    for slab in stream.message_slabs(SLAB_ROWS):
        if unmatched is not None and len(unmatched) > SLAB_ROWS:
            return sample.result(), False
        rows = slab if unmatched is None else np.concatenate([unmatched, slab])
        waits, unmatched = _trace_slab(rows, sizes, errors)
        sample.add(waits[is_main[waits["lane"]] & is_main[waits["cause_lane"]]])
    return sample.result(), True
