"""Charges each wait to what the late rank did more of than the waiting one since they last met.

Where the late rank had been waiting itself, the charge is passed on to the cause of that. This
finds what totals miss: a delay that moves from rank to rank, and equal work at different times. A
region is reported if it costs twice what is notable, and neither one delay nor a lack of CPUs
explains that.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...base.words import duration_ns, name_ranks
from ...format.stream import Stream
from ...format.tables import Rows
from ...model.arrays import Groups, pair_keys, sum_by
from ...model.findings import SECOND, Finding
from ...model.main_threads.times import ONE_OFF_NS, Times
from .activity import Activity

_MOST_HOPS = 1000
_NOISE_MARGIN = 1.5
_KINDS = (  # by the kind of the call that waits
    ("late_receiver", "receive", "Post the receives earlier, with MPI_Irecv before the work {}."),
    ("late_sender", "send", "Send before the work {}, or let the receivers work meanwhile."),
    ("collective_wait", "arrive", "Even out the work {} in each step, or synchronise less."),
)


@dataclass
class Cause:
    """`by_rank` is the waiting of all ranks that each rank caused in the region."""

    region: int
    by_rank: Rows
    kind: int
    path: int  # where most of the waiting is
    waiters: Rows
    cost: float

    @property
    def culprits(self) -> Rows:
        return np.flatnonzero(self.by_rank >= self.by_rank.max() / 4)

    def finding(self, times: Times) -> Finding:
        kind, verb, step = _KINDS[self.kind]
        culprits, place = self.culprits.tolist(), times.place(self.region)
        late = f"{name_ranks(culprits, verb)} late"
        waited = float(self.by_rank.sum())
        return Finding(
            kind,
            times.names[self.region],
            culprits,
            float(self.cost) / SECOND,
            f"{late}{', by turns,' if len(culprits) > 1 else ''} because of time {place}",
            [
                f"{name_ranks(self.waiters.tolist(), 'wait').capitalize()} "
                f"{duration_ns(waited)} in all, mostly in {times.call_site(self.path)}."
            ],
            step.format(place),
            {"waiting_seconds": waited / SECOND},
        )


def _shares(times: Times, activity: Activity, waits: Rows) -> Rows:
    """For each wait, the part that each column of the activity explains."""
    rank = times.tables.lanes["rank"][waits["lane"]]
    started_up = (times.start + times.startup).astype(np.int64)[rank]
    since = np.minimum(np.maximum(waits["since"], started_up), waits["start"])
    both = activity.between(
        np.append(waits["cause_lane"], waits["lane"]),
        np.append(since, since),
        np.append(waits["arrival"], waits["start"]),
    )
    excess = np.maximum(both[: len(waits)] - both[len(waits) :], 0)
    length = waits["arrival"] - waits["start"]
    shares: Rows = excess / np.maximum(excess.sum(axis=1), length)[:, None]
    return shares


def _passed_on(times: Times, waits: Rows, waiter: Rows, cause: Rows, indirect: Rows) -> Rows:
    """Adds to each wait those that it led to, because its rank was late in turn."""
    count, weight = times.rank_count, waits["weight"]
    part_of_rank = weight / np.maximum(sum_by(waiter, weight, count), times.waiting)[waiter]
    total, moving = weight.copy(), weight
    for _ in range(_MOST_HOPS):
        moving = sum_by(cause, moving * indirect, count)[waiter] * part_of_rank
        total += moving
        if moving.sum() <= 1e-4 * weight.sum():
            break
    return total


def _is_lasting(times: Times, waits: Rows, charges: Rows) -> bool:
    """Whether more than one delay is behind it, or a long one."""
    _, moment = np.unique(waits["arrival"], return_inverse=True)
    longest = Groups(pair_keys(moment, waits["cause_lane"], 2**31)).sum(charges).max()
    return bool(charges.sum() > min(2 * longest, ONE_OFF_NS * times.compared_count))


def find_causes(times: Times, stream: Stream, waits: Rows, starved: Rows) -> Iterator[Cause]:
    """Those that are notable, and that waiting for a CPU does not explain."""
    others, count = times.compared_count - 1, times.rank_count
    notable = 2 * times.notable_ns * times.compared_count
    if waits["weight"].sum() < notable:
        return
    activity = Activity(times, stream)
    shares = _shares(times, activity, waits)
    waiter, cause = (times.tables.lanes["rank"][waits[name]] for name in ("lane", "cause_lane"))
    weight = _passed_on(times, waits, waiter, cause, shares[:, activity.waiting])
    for column, region in enumerate(activity.regions.tolist()):
        charges = weight * shares[:, column]
        # However it travels, a delay holds up each rank once at most.
        direct = sum_by(cause, waits["weight"] * shares[:, column], count)
        by_rank = np.minimum(sum_by(cause, charges, count), direct * times.compared_count)
        noise = starved * times.spread(times.work, region, times.work.own)
        by_rank[by_rank <= _NOISE_MARGIN * noise * others] = 0
        charges *= by_rank[cause] > 0
        if by_rank.sum() >= notable and _is_lasting(times, waits, charges):
            waited = sum_by(waiter, charges, count)
            yield Cause(
                region,
                by_rank,
                int(np.bincount(waits["kind"], charges).argmax()),
                int(np.bincount(waits["path"], charges).argmax()),
                np.flatnonzero(waited >= waited.max() / 4),
                float(by_rank.sum()) / times.compared_count,
            )
