"""A Cube 4 archive: a tar file with the three trees in XML, and each metric's values.

Every metric is stored as exclusive, with a row for each call path and in it a value for each lane.
The format has no absent values, so a path without a count has 0.
"""

from __future__ import annotations

import struct
import tarfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from typing import BinaryIO

import numpy as np

from .._core import VERSION
from ..base.output_files import replacing
from ..base.progress import progress
from ..base.terminal import printable
from ..format.tables import Rows, plain
from ..model.calls import nearest_above
from ..model.tree import depth_first
from ..model.weighted_stacks import Frame
from .call_tree import CallTree
from .view import ExportView

_INDEX_HEAD = b"CUBEX.INDEX" + struct.pack("<IHB", 1, 0, 1)  # byte order, version, sparse
_DATA_HEAD = b"CUBEX.DATA"


@dataclass
class _Metric:
    """`values` has one for each row of the tree."""

    name: str
    title: str
    unit: str
    values: Rows


def _counters(tree: CallTree) -> Iterator[_Metric]:
    """Counts are inclusive, and not every path has them."""
    tables = tree.view.tables
    names = [(plain(name), plain(scope)) for name, scope in tables.counter_names[["name", "scope"]]]
    scopes = Counter(name for name, _ in set(names))
    rows = tree.rows_of(tables.counters["lane"], tables.counters["path"])
    for name, scope in dict.fromkeys(names):
        ids = [id for id, other in enumerate(names) if other == (name, scope)]
        is_chosen = np.isin(tables.counters["counter"], ids) & (rows >= 0)
        if is_chosen.any():
            counted, size = rows[is_chosen], len(tree.above)
            own = np.bincount(counted, tables.counters["value"][is_chosen], size + 1)
            caller = nearest_above(tree.above, np.isin(np.arange(size), counted))
            np.subtract.at(own, caller, own[:-1].copy())
            unique = name if scopes[name] == 1 else f"{name}_{scope}"
            yield _Metric(unique, f"{name} ({scope})", "#", own[:-1])


def _metrics(tree: CallTree) -> list[_Metric]:
    metrics = [_Metric("visits", "Visits", "occ", tree.calls)]
    metrics.append(_Metric("time", "Time", "sec", tree.own / 1e9))
    traffic = tree.view.tables.mpi_stats
    rows = tree.rows_of(traffic["lane"], traffic["path"])
    for way in ("sent", "received") if len(traffic) else ():
        sizes = np.zeros(len(tree.above) + 1, np.int64)
        np.add.at(sizes, rows, traffic[f"{way}_bytes"])
        metrics.append(_Metric(f"bytes_{way}", f"Bytes {way} point to point", "bytes", sizes[:-1]))
    return [*metrics, *_counters(tree)]


def _text(value: object) -> str:
    return escape(printable(str(value))).replace("&#x27;", "&apos;")


def _elements(**values: object) -> str:
    return "".join(f"<{tag}>{_text(value)}</{tag}>\n" for tag, value in values.items())


def _metric_xml(id: int, metric: _Metric) -> str:
    dtype = "DOUBLE" if metric.values.dtype.kind == "f" else "UINT64"
    names = {"disp_name": metric.title, "uniq_name": metric.name}
    body = _elements(**names, dtype=dtype, uom=metric.unit, url="", descr=metric.title)
    return f'<metric id="{id}" type="EXCLUSIVE">\n{body}</metric>\n'


def _region_xml(id: int, frame: Frame, paradigm: str) -> str:
    names = {"name": frame.name, "mangled_name": frame.name}
    body = _elements(**names, paradigm=paradigm, role="function", url="", descr="")
    place = f'mod="{_text(frame.file)}" begin="{frame.line}" end="-1"'
    return f'<region id="{id}" {place}>\n{body}</region>\n'


def _program_xml(tree: CallTree) -> tuple[str, Rows]:
    """With each node's number, depth first. Readers want one root, so several get one above."""
    view = tree.view
    used = sorted({region for _, region in tree.nodes})
    ids = {region: id for id, region in enumerate(used)}
    parts = [
        _region_xml(id, view.frames[it], "mpi" if view.tables.is_mpi[it] else "user")
        for it, id in ids.items()
    ]
    parents = [parent for parent, _ in tree.nodes]
    walk = list(depth_first(range(len(parents)), parents))
    if parents.count(-1) > 1:
        parts.append(_region_xml(len(ids), Frame(view.label), "measurement"))
        walk = [(-1, 0), *((node, depth + 1) for node, depth in walk)]
    numbers, unclosed = np.zeros(len(parents) + 1, int), 0
    for number, (node, depth) in enumerate(walk):
        region = ids[tree.nodes[node][1]] if node >= 0 else len(ids)
        parts += "</cnode>\n" * (unclosed - depth), f'<cnode id="{number}" calleeId="{region}">\n'
        numbers[node], unclosed = number, depth + 1
    return "".join(parts) + "</cnode>\n" * unclosed, numbers


def _system_xml(view: ExportView) -> tuple[str, list[int]]:
    """With the lanes in the order of their locations."""
    hosts: dict[str, list[int]] = {}
    for rank in view.ranks:
        hosts.setdefault(view.host(rank) or "unknown", []).append(rank)
    parts = ['<systemtreenode Id="0">\n' + _elements(name="job", **{"class": "machine"})]
    lanes: list[int] = []
    groups = iter(range(len(view.ranks)))
    for id, (host, ranks) in enumerate(hosts.items(), 1):
        parts.append(f'<systemtreenode Id="{id}">\n' + _elements(name=host, **{"class": "node"}))
        for rank in ranks:
            parts.append(f'<locationgroup Id="{next(groups)}">\n')
            parts.append(_elements(name=f"MPI Rank {rank}", rank=rank, type="process"))
            for index, lane in enumerate(view.lanes[rank]):
                body = _elements(name=view.tables.lane_name(lane), rank=index, type="thread")
                parts.append(f'<location Id="{len(lanes)}">\n{body}</location>\n')
                lanes.append(lane)
            parts.append("</locationgroup>\n")
        parts.append("</systemtreenode>\n")
    return "".join(parts) + "</systemtreenode>\n<topologies>\n</topologies>\n", lanes


def _anchor(metrics: list[_Metric], program: str, system: str) -> bytes:
    described = "".join(_metric_xml(id, metric) for id, metric in enumerate(metrics))
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.4">\n'
        f'<attr key="Creator" value="scope-profiler {VERSION}"/>\n'
        "<doc>\n<mirrors>\n</mirrors>\n</doc>\n"
        f"<metrics>\n{described}</metrics>\n<program>\n{program}</program>\n"
        f"<system>\n{system}</system>\n</cube>\n"
    ).encode()


def _add_member(
    file: BinaryIO, name: str, head: bytes, size: int = 0, rest: Iterable[bytes] = ()
) -> None:
    """`rest` has `size` bytes. tarfile would want them in a file."""
    info = tarfile.TarInfo(name)
    info.size, info.mtime = len(head) + size, int(time.time())
    file.write(info.tobuf() + head)
    file.writelines(rest)
    file.write(bytes(-info.size % tarfile.BLOCKSIZE))


def _value_rows(values: Rows, locations: Rows, groups: list[Rows], width: int) -> Iterator[bytes]:
    for rows in groups:
        sums = np.zeros(width, "<f8" if values.dtype.kind == "f" else "<i8")
        np.add.at(sums, locations[rows], values[rows])
        yield sums.tobytes()


def write_cube(view: ExportView, path: str) -> None:
    tree = CallTree(view)
    metrics, (program, numbers) = _metrics(tree), _program_xml(tree)
    system, lanes = _system_xml(view)
    location_of = np.full(len(view.tables.lanes), -1)
    location_of[lanes] = np.arange(len(lanes))
    locations = location_of[view.stats["lane"]]
    rows = np.flatnonzero((tree.node >= 0) & (locations >= 0))
    rows = rows[np.argsort(numbers[tree.node[rows]], kind="stable")]
    cnodes, firsts = np.unique(numbers[tree.node[rows]], return_index=True)
    index = _INDEX_HEAD + np.append(len(cnodes), cnodes).astype("<u4").tobytes()
    with progress(f"Writing {path}", len(metrics)) as advance, replacing(path) as file:
        _add_member(file, "anchor.xml", _anchor(metrics, program, system))
        for id, metric in enumerate(metrics):
            data = _value_rows(metric.values, locations, np.split(rows, firsts[1:]), len(lanes))
            _add_member(file, f"{id}.index", index)
            _add_member(file, f"{id}.data", _DATA_HEAD, 8 * len(cnodes) * len(lanes), data)
            advance(1)
        file.write(bytes(2 * tarfile.BLOCKSIZE))
