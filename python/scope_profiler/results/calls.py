"""A rank's calls as a tree: arrays for many of them, or a dict for each."""

from __future__ import annotations

from ..base.errors import NestingError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from ..format.tables import Rows
    from ..model.calls import Calls
    from .regions import MPIRegion

    Call = dict[str, Any]


class CallArrays(tuple["Any", ...]):
    """Three lists by `region_index`, and then arrays by call, in the order of start.

    A named tuple, without the import of collections.
    """

    _fields = (
        *("names", "source_files", "source_lines", "region_index", "call_index"),
        *("start_ns", "end_ns", "depth", "parent", "exclusive_ns", "lane"),
    )

    def __new__(cls, *values: Any, **named: Any) -> CallArrays:
        rest = (named[name] for name in cls._fields[len(values) :])
        return super().__new__(cls, (*values, *rest))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(name)
        return self[self._fields.index(name)]

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))


def _select(regions: Sequence[MPIRegion], rank: int) -> tuple[Calls, Rows, Rows]:
    """The calls of these regions, their ids among all calls, and their indices in `regions`."""
    import numpy as np

    tree = regions[0]._tree
    if any(region._tree is not tree for region in regions):
        raise ValueError("these regions are of different results; see merge_results()")
    if rank in tree.tables.metadata.get("crossed_ranks", ()):
        raise NestingError(f"on rank {rank}, calls overlap and neither is inside the other")
    index_of = np.full(len(tree.tables.regions), -1)
    index_of[[region._id for region in regions]] = range(len(regions))
    calls = tree.calls(rank)
    indices = index_of[calls.region]
    return calls.only(indices >= 0), np.flatnonzero(indices >= 0), indices[indices >= 0]


def build_call_arrays(regions: Iterable[MPIRegion], rank: int) -> CallArrays:
    """A call whose caller is not among `regions` is inside the nearest one that is."""
    import numpy as np

    present = [region for region in regions if rank in region]
    if not present:
        return CallArrays([], [], [], *np.zeros((8, 0), int))
    calls, _, indices = _select(present, rank)
    return CallArrays(
        names=[region.name for region in present],
        source_files=[region.source_file for region in present],
        source_lines=[region.source_lineno for region in present],
        region_index=indices,
        call_index=calls.call_index,
        start_ns=calls.start,
        end_ns=calls.end,
        depth=calls.depth,
        parent=calls.parent,
        exclusive_ns=calls.exclusive,
        lane=present[0]._tree.lanes.numbers[calls.lane],
    )


def build_call_stack(regions: Iterable[MPIRegion], rank: int, origin: float = 0.0) -> list[Call]:
    """One dict per call, in the order of start. `parent` is an index of the list, or None."""
    arrays = build_call_arrays(regions, rank)
    stack: list[Call] = []
    rows = zip(*(column.tolist() for column in arrays[3:]), strict=True)
    for region, call_index, start, end, depth, parent, exclusive, lane in rows:
        name = arrays.names[region]
        stack.append(
            {
                "call_id": len(stack),
                "name": name,
                "call_index": call_index,
                "start": start / 1e9 - origin,
                "end": end / 1e9 - origin,
                "duration": (end - start) / 1e9,
                "inclusive_duration": (end - start) / 1e9,
                "exclusive_duration": exclusive / 1e9,
                "depth": depth,
                "parent": None if parent < 0 else parent,
                "call_path": name if parent < 0 else f"{stack[parent]['call_path']} > {name}",
                "source_file": arrays.source_files[region],
                "source_lineno": arrays.source_lines[region],
                "lane": lane,
            }
        )
    return stack


def build_call_graph(regions: Iterable[MPIRegion], rank: int) -> list[Call]:
    """Calls keep their ids, whatever `regions` leaves out."""
    present = [region for region in regions if rank in region]
    if not present:
        return []
    calls, ids, indices = _select(present, rank)
    columns = ids, calls.parent, indices, calls.call_index, calls.depth
    return [
        {
            "call_id": id,
            "parent_id": None if parent < 0 else int(ids[parent]),
            "name": present[region].name,
            "call_index": call_index,
            "depth": depth,
        }
        for id, parent, region, call_index, depth in zip(
            *(c.tolist() for c in columns), strict=True
        )
    ]


def call_stack_roots(calls: Sequence[Call]) -> list[int]:
    """The indices of the calls that are inside no other."""
    return [index for index, call in enumerate(calls) if call["parent"] is None]


def call_stack_children(calls: Sequence[Call]) -> list[list[int]]:
    """For each call, the indices of those directly inside it."""
    children: list[list[int]] = [[] for _ in calls]
    for index, call in enumerate(calls):
        if call["parent"] is not None:
            children[call["parent"]].append(index)
    return children
