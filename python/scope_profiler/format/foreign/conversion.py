"""Makes our tables of a profile that has the shape of that package's JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any

import numpy as np

from ..document import Document, concatenate, table_of
from ..tables import CONVERTED, Rows, split
from .layouts import Record
from .nesting import Paths, statistics

_MOST_RANKS = 1 << 22
_LINE_COLUMNS = ("region", "file", "function", "first_line", "line", "text")
_CROSSED = "Calls of untracked threads or tasks overlap, so their tree and own times are guesses."


def _of_rank(profile: Record, table: str, rank: int) -> Any:
    by_rank = profile.get(table) or {}
    return by_rank.get(rank) or by_rank.get(str(rank)) or ()


def _lanes(threads: list[Record], tasks: list[Record]) -> dict[int, Record]:
    """Rows of /lanes, by a task's index or by -2 less a thread's."""
    lanes: dict[int, Record] = {-2: {"kind": "main", "on_main_thread": 1}}
    for thread in threads:
        is_main = thread["index"] == 0
        lanes[-2 - thread["index"]] = {
            **{key: thread[key] for key in ("name", "start_ns", "end_ns", "cpu_ns", "ident")},
            "kind": "main" if is_main else "thread",
            "on_main_thread": int(is_main),
            "tid": thread["native_id"],
            "daemon": int(thread["daemon"]),
        }
    for task in tasks:
        thread = lanes.get(-2 - task["thread_index"], {})
        lanes[task["index"]] = {
            **{key: thread[key] for key in ("tid", "on_main_thread") if key in thread},
            **{key: task[key] for key in ("kind", "name", "steps", "running_ns")},
            "coroutine": task["coro_name"],
            "start_ns": task["created_ns"],
            "end_ns": task["done_ns"],
            "awaiting_ns": task["suspended_ns"],
        }
    return {number: lane | {"hides_awaits": 0} for number, lane in lanes.items()}


class _Conversion:
    def __init__(self, profile: Record) -> None:
        self.profile = profile
        self.paths = Paths()
        self.regions: dict[str, Record] = {}
        self.rows: dict[str, list[Record]] = defaultdict(list)
        self.arrays: dict[str, list[Rows]] = defaultdict(list)
        self.texts: dict[str, int] = {}
        self.lines: dict[tuple[Any, ...], int] = {}
        self.crossed: set[int] = set()
        self.event_count = 0
        self.timed = [r for r in profile["regions"] if "aggregate" in r or len(r["start_times_ns"])]
        starts = [np.min(r["start_times_ns"]) for r in self.timed if "aggregate" not in r]
        if "start_time_ns" in profile["metadata"]:
            starts.append(profile["metadata"]["start_time_ns"])
        self.origin = int(min(starts, default=0))

    def region_id(self, region: Record) -> int:
        known = self.regions.setdefault(region["name"], {"id": len(self.regions)})
        tags = region.get("tags") or ()
        given = {
            "tags": ",".join(json.loads(tags) if isinstance(tags, str) else tags),
            "file": region.get("source_file"),
            "line": region.get("source_lineno"),
            "source": region.get("source_text"),
        }
        known |= {key: value for key, value in given.items() if value and key not in known}
        return int(known["id"])

    def calls_of(self, region: Record) -> Rows:
        starts, ends = (np.asarray(region[f"{k}_times_ns"], np.int64) for k in ("start", "end"))
        if starts.shape != ends.shape or (ends < starts).any():
            raise ValueError(f"the starts and ends of the region {region['name']!r} do not match")
        none = np.full(len(starts), -1)
        texts = [
            json.dumps(values) if values else None for values in region.get("event_metadata") or ()
        ]
        return table_of(
            start_ns=starts - self.origin,
            duration_ns=ends - starts,
            region=np.full(len(starts), self.region_id(region)),
            path=none,
            inner_ns=none,
            thread=region.get("thread_ids", none),
            task=region.get("task_ids", none),
            await_ns=region.get("await_ns", none),
            gpu_ns=region.get("gpu_durations", region.get("gpu_durations_ns", none)),
            text=[self.texts.setdefault(t, len(self.texts)) if t else -1 for t in texts] or none,
        )

    def add_lane(self, rank: int, lane: Record, calls: Rows | None) -> None:
        place = {"rank": rank, "lane": len(self.rows["lanes"])}
        count = 0 if calls is None else len(calls)
        self.rows["lanes"].append(
            lane | {"rank": rank, "first_event": self.event_count, "event_count": count}
        )
        self.event_count += count
        if calls is None or not count:
            return
        calls, is_crossed = self.paths.nest(calls)
        self.crossed |= {rank} if is_crossed else set()
        self.arrays["events"].append(calls)
        self.arrays["stats"].append(_with(statistics(calls), **place, open_calls=0))
        noted = calls[calls["text"] >= 0]
        self.arrays["annotations"].append(_with(noted[["path", "text", "start_ns"]], **place))

    def add_totals(self, rank: int, regions: list[Record]) -> int:
        """Nothing says what was inside what, so each region is a root. Returns the time covered."""
        columns = {"calls": "count", "total_ns": "total", "self_ns": "exclusive"}
        columns |= {"min_ns": "minimum", "max_ns": "maximum"}
        values = {ours: [r["aggregate"][key] for r in regions] for ours, key in columns.items()}
        paths = [self.paths.id(-1, self.region_id(region)) for region in regions]
        place = {"rank": rank, "lane": len(self.rows["lanes"]), "open_calls": 0}
        self.arrays["stats"].append(_with(table_of(path=paths, **values), **place))
        return int(sum(values["self_ns"]))

    def add_rank(self, rank: int, regions: list[Record]) -> None:
        calls, start, end = None, 0, 0
        if any("aggregate" in region for region in regions):
            end = self.add_totals(rank, regions)
        elif regions:
            calls = np.concatenate([self.calls_of(region) for region in regions])
            start, end = calls["start_ns"].min(), (calls["start_ns"] + calls["duration_ns"]).max()
        self.add_lanes(rank, calls)
        self.add_lines(rank)
        losses = dict.fromkeys(("dropped_events", "unmatched_ends", "overflow_calls"), 0)
        self.rows["rank_info"].append(
            {"status": "finished", "start_ns": start, "end_ns": end} | losses
        )
        for table, backend in ("likwid", "likwid"), ("perf_events", "perf"):
            for name, record in dict(_of_rank(self.profile, table, rank)).items():
                row = {"rank": rank, "name": name, "backend": backend, "record": json.dumps(record)}
                self.rows["region_counters"].append(row)

    def add_lanes(self, rank: int, calls: Rows | None) -> None:
        lanes = _lanes(*(_of_rank(self.profile, table, rank) for table in ("threads", "tasks")))
        numbers = np.zeros(0, int)
        if calls is not None:
            numbers = np.where(
                calls["task"] >= 0, calls["task"], -2 - np.maximum(calls["thread"], 0)
            )
        own = dict(split(calls, numbers)) if calls is not None else {}
        for number in lanes | own:
            self.add_lane(
                rank, lanes.get(number, {"kind": "thread", "hides_awaits": 0}), own.get(number)
            )

    def add_lines(self, rank: int) -> None:
        for record in _of_rank(self.profile, "line_profile", rank):
            function = tuple(
                record[key] for key in ("region", "filename", "function", "first_lineno")
            )
            first = record.get("source_first_lineno", record["first_lineno"])
            texts = dict(enumerate(record.get("source", "").split("\n"), first))
            ids = {
                line: self.lines.setdefault((*function, line, texts.get(line, "")), len(self.lines))
                for line in (*texts, *record["line_numbers"])
            }
            columns = (record[key] for key in ("line_numbers", "hits", "times"))
            for line, hits, time in zip(*columns, strict=True):
                row = {"rank": rank, "source_line": ids[line], "hits": hits}
                self.rows["lines"].append(row | {"time_ns": round(time * record["unit"] * 1e9)})

    def metadata(self) -> Record:
        metadata = self.profile["metadata"] | {"clock_origin_ns": self.origin}
        metadata[CONVERTED] = self.profile.get("origin", "JSON")
        if "start_time_ns" in metadata and "finalize_time_ns" in metadata:
            metadata["wall_time_ns"] = metadata["finalize_time_ns"] - metadata["start_time_ns"]
        return dict(metadata | ({"crossed_ranks": sorted(self.crossed)} if self.crossed else {}))

    def document(self) -> Document:
        rows, arrays = self.rows, self.arrays
        rows["regions"] = [{"name": name, "source": ""} | row for name, row in self.regions.items()]
        rows["paths"] = [{"parent": parent, "region": id} for parent, id in self.paths.ids]
        rows["annotation_texts"] = [{"text": text} for text in self.texts]
        rows["source_lines"] = [dict(zip(_LINE_COLUMNS, key, strict=True)) for key in self.lines]
        rows["notes"] = [{"rank": rank, "text": _CROSSED} for rank in sorted(self.crossed)]
        for row in rows["regions"]:
            del row["id"]
        if arrays["events"]:
            events = np.concatenate(arrays["events"])
            measured = [name for name in ("gpu_ns", "await_ns") if (events[name] >= 0).any()]
            arrays["events"] = [events[["start_ns", "duration_ns", "path", *measured]]]
        document = Document.empty()
        document.metadata = self.metadata()
        for name, parts in [
            *arrays.items(),
            *((name, [_table(own)]) for name, own in rows.items() if own),
        ]:
            document.append(name, concatenate(parts))
        return document


def _with(rows: Rows, **constants: int) -> Rows:
    columns = {name: np.full(len(rows), value) for name, value in constants.items()}
    return table_of(**columns, **{name: rows[name] for name in rows.dtype.names or ()})


def _table(records: list[Record]) -> Rows:
    unknown = {k: "" if isinstance(v, str) else -1 for record in records for k, v in record.items()}
    return table_of(
        **{key: [record.get(key, none) for record in records] for key, none in unknown.items()}
    )


def convert(profile: Record) -> Document:
    conversion = _Conversion(profile)
    by_rank = defaultdict(list)
    for region in conversion.timed:
        by_rank[region["rank"]].append(region)
    size = max(
        profile["num_ranks"], profile["metadata"].get("mpi_size", 0), max(by_rank, default=-1) + 1
    )
    if size > _MOST_RANKS or min(by_rank, default=0) < 0:
        raise ValueError("its ranks are out of range")
    for rank in range(size):
        conversion.add_rank(rank, by_rank[rank])
    return conversion.document()
