"""Large profiles of imagined jobs, for the measures of reading. Each is made once per folder.

They have the tables and columns of a profile that the real writer made.
"""

import h5py
import numpy as np

from support.profile import ROOT

from .rig import HERE

_MODEL = HERE.parent / "formats/1/finished.h5"
_SEND, _RECEIVE, _COLLECTIVE = range(3)
_HALO_BYTES = 65536
_GAP_NS = 50

_RANKS, _KERNELS, _STEPS_AT_ONCE = 8, 33, 2000
_NAMES = (
    ROOT,
    "step",
    "assemble",
    "kernel",
    "matvec",
    "halo",
    "MPI_Sendrecv",
    "dot",
    "MPI_Allreduce",
)
_PARENTS = -1, 0, 1, 2, 1, 1, 5, 1, 7
_SENDRECV, _ALLREDUCE = 6, 8
_STEP_PATHS = np.array([3] * _KERNELS + [2, 4, 6, 5, 8, 7, 1])  # in the order in which they end


def events_profile(folder, events=100_000_000):
    """A solver on 8 ranks with about that many events, messages and counters. Rank 5 is slow."""
    steps = max(events // (_RANKS * len(_STEP_PATHS)), 1)
    return _once(folder / f"events-{events}.h5", _write_solver, steps)


def ranks_profile(folder, ranks=16_384, paths=200):
    """No timeline and no /ranks views. Every 1,000th rank is slow in phase_0.kernel_0."""
    return _once(folder / f"ranks-{ranks}x{paths}.h5", _write_wide_job, ranks, paths)


def _once(file, write, *sizes):
    if not file.exists():
        with h5py.File(_MODEL) as model, h5py.File(file.with_suffix(".tmp"), "w") as h5:
            h5.attrs.update(model.attrs)
            write(_Tables(h5, model), *sizes)
            for name in set(model) - set(h5) - {"ranks"}:
                h5.create_dataset(name, 0, model[name].dtype)
        file.with_suffix(".tmp").rename(file)
    return file


class _Tables:
    def __init__(self, h5, model):
        self.h5, self._model = h5, model

    def rows(self, table, shape, /, **columns):
        rows = np.zeros(shape, self._model[table].dtype)
        texts = {name: "" for name in rows.dtype.names if rows.dtype[name].hasobject}
        for name, values in (texts | columns).items():
            rows[name] = values
        return rows

    def write(self, table, shape, /, **columns):
        self.h5[table] = self.rows(table, shape, **columns).ravel()

    def reserve(self, table, count):
        return self.h5.create_dataset(table, count, self._model[table].dtype)


def _write_tree(tables, names, parents):
    regions = {name: number for number, name in enumerate(dict.fromkeys(names))}
    tags = ["mpi" * name.startswith("MPI_") for name in regions]
    tables.write("regions", len(regions), name=list(regions), tags=tags, line=-1)
    tables.write("paths", len(names), parent=parents, region=[regions[name] for name in names])


def _write_stats(tables, parents, calls, total, shortest, longest):
    """The arrays are by rank and path."""
    own = total.copy()
    for path, parent in enumerate(parents[1:], 1):
        own[:, parent] -= total[:, path]
    rank = np.arange(len(total))[:, None]
    place = {"rank": rank, "lane": rank, "path": range(len(parents))}
    times = {"total_ns": total, "self_ns": own, "min_ns": shortest, "max_ns": longest}
    tables.write("stats", total.shape, calls=calls, open_since_ns=-1, **place, **times)


def _write_ranks(tables, size, per_node, end, **rows_per_rank):
    rank = np.arange(size)
    spans = {f"first_{name}": rank * count for name, count in rows_per_rank.items()}
    spans |= {f"{name}_count": count for name, count in rows_per_rank.items()}
    place = {
        "host": [f"n{r // per_node:03}" for r in rank],
        "cpus": list(map(str, rank % per_node)),
    }
    node = {"node_cpus": per_node, "numa_nodes": 1, "cpu_model": "Imagined CPU", "pinning": "cores"}
    use = dict.fromkeys(("end_ns", "cpu_time_ns", "main_cpu_ns"), end) | {"peak_rss_bytes": 1 << 28}
    tables.write("rank_info", size, status="finished", **place, **node, **use, **spans)
    untracked = [
        "start_ns",
        "end_ns",
        "cpu_ns",
        "ident",
        "steps",
        "running_ns",
        "awaiting_ns",
        "daemon",
    ]
    lanes = {key: spans.get(key, 0) for key in ("first_event", "event_count")}
    lanes |= dict.fromkeys(untracked, -1) | dict.fromkeys(("pid", "tid"), 1000 + rank)
    tables.write("lanes", size, rank=rank, kind="main", name="solver", on_main_thread=1, **lanes)
    metadata = {"command": "./solver", "cpu_model": node["cpu_model"], "clock_alignment": "mpi"}
    metadata |= {"start_time_ns": 1_700_000_000 * 10**9, "timestamp": "2023-11-14T22:13:20Z"}
    metadata |= {"mpi_size": size, "num_nodes": -(-size // per_node), "wall_time_ns": end}
    metadata |= {"event_cost_ns": 25.0, "aggregation_mode": int("event" not in rows_per_rank)}
    tables.h5.create_group("metadata").attrs.update(metadata)


def _write_traffic(tables, size, steps, sendrecv_paths, allreduce_paths):
    """In each step and path a rank sends to the next one of a ring, or all reduce 8 bytes."""
    rank, paths = np.arange(size)[:, None], np.sort([*sendrecv_paths, *allreduce_paths])
    sends = steps * np.isin(paths, sendrecv_paths)
    counts = {"collective_messages": steps - sends, "collective_bytes": 8 * (steps - sends)}
    for kind in ("sent", "received"):
        counts |= {f"{kind}_messages": sends, f"{kind}_bytes": sends * _HALO_BYTES}
    tables.write("mpi_stats", (size, len(paths)), rank=rank, lane=rank, path=paths, **counts)
    ring = {"sender": rank, "receiver": (rank + 1) % size, "bytes": sends.sum() * _HALO_BYTES}
    tables.write("message_matrix", (size, 1), messages=sends.sum(), **ring)
    sizes = {"min_bytes": _HALO_BYTES, "max_bytes": 2 * _HALO_BYTES - 1, "messages": sends.sum()}
    tables.write("message_sizes", (size, 1), rank=rank, **sizes)


def _steps(random, count, now):
    """The starts and ends of the events, by rank, step and place in _STEP_PATHS."""
    shape = _RANKS, count
    work = random.integers(1500, 2500, (*shape, _KERNELS))
    work[5] += work[5] // 2
    kernel_ends = np.cumsum(work + _GAP_NS, axis=2) + _GAP_NS
    assembled = kernel_ends[..., -1] + _GAP_NS
    multiplied = assembled + random.integers(30_000, 34_000, shape)
    sent = multiplied + 1000
    received = np.maximum(sent, np.roll(sent, 1, axis=0)) + 2000
    arrived = received + random.integers(4000, 5000, shape)
    reduced = np.broadcast_to(arrived.max(axis=0) + 3000, shape)
    zero = np.zeros(shape, int)
    starts = kernel_ends - work, zero + _GAP_NS, assembled, sent, multiplied, arrived
    ends = kernel_ends, assembled, multiplied, received, received + _GAP_NS, reduced
    starts = np.dstack([*starts, received + _GAP_NS, zero])
    ends = np.dstack([*ends, reduced + _GAP_NS, reduced + 2 * _GAP_NS])
    lengths = reduced[0] + 3 * _GAP_NS
    begins = (now + _GAP_NS + np.cumsum(lengths) - lengths)[:, None]
    return starts + begins, ends + begins


def _messages(tables, starts, ends):
    rank, paths = np.arange(_RANKS)[:, None, None], [_SENDRECV, _SENDRECV, _ALLREDUCE]
    calls = [_STEP_PATHS.tolist().index(path) for path in paths]
    place = {"rank": rank, "lane": rank, "path": paths, "end_path": paths}
    times = dict.fromkeys(("posted_ns", "start_ns"), starts[..., calls])
    content = {"kind": [_SEND, _RECEIVE, _COLLECTIVE], "bytes": [_HALO_BYTES, _HALO_BYTES, 8]}
    peer = np.dstack([(rank + 1) % _RANKS, (rank - 1) % _RANKS, 0 * rank - 1])
    content |= {"peer": peer, "tag": [0, 0, -1], "end_ns": ends[..., calls]}
    return tables.rows("messages", (*starts.shape[:2], 3), **place, **times, **content)


def _write_timeline(tables, steps):
    """Returns the total, shortest and longest times, by rank and path."""
    per_rank = steps * len(_STEP_PATHS) + 1
    events = tables.reserve("events", _RANKS * per_rank)
    messages = tables.reserve("messages", _RANKS * steps * 3)
    random, now, pieces = np.random.default_rng(0), 0, []
    for first in range(0, steps, _STEPS_AT_ONCE):
        starts, ends = _steps(random, min(_STEPS_AT_ONCE, steps - first), now)
        now, times = ends.max(), ends - starts
        calls = tables.rows("events", times.shape, start_ns=starts, duration_ns=times)
        calls["path"] = _STEP_PATHS
        for table, rows in ((events, calls), (messages, _messages(tables, starts, ends))):
            for rank in range(_RANKS):
                at = rank * len(table) // _RANKS + first * rows.shape[2]
                table[at : at + rows[rank].size] = rows[rank].ravel()
        pieces.append((times.sum(axis=1), times.min(axis=1), times.max(axis=1)))
    end = now + _GAP_NS
    events[per_rank - 1 :: per_rank] = tables.rows("events", _RANKS, duration_ns=end)
    for reduce, parts in zip((np.sum, np.min, np.max), zip(*pieces, strict=True), strict=True):
        parts = np.array(parts)
        inner = [reduce(parts[..., path == _STEP_PATHS], (0, 2)) for path in range(1, len(_NAMES))]
        yield np.column_stack([np.full(_RANKS, end), *inner])


def _write_counters(tables, calls, total):
    flops = np.array([0, 0, 0, 4000, 20_000, 0, 0, 2000, 0]) * calls
    for path in range(len(_NAMES) - 1, 0, -1):
        flops[_PARENTS[path]] += flops[path]
    group = {"group": "FLOPS_DP", "backend": "papi", "scope": "rank"}
    names = {"name": ["PAPI_DP_OPS", "PAPI_TOT_CYC"], "symbol": ["FLOPS", "CYCLES"]}
    tables.write("counter_names", 2, **names, **group)
    formulas = {"DP [MFLOP/s]": "1.0E-06*FLOPS/time", "FLOP per cycle": "FLOPS/CYCLES"}
    tables.write("metric_names", 2, name=list(formulas), formula=list(formulas.values()), **group)
    rank = np.arange(_RANKS)[:, None, None]
    place = {"rank": rank, "lane": rank, "path": np.arange(len(_NAMES))[:, None]}
    counts = np.dstack([flops + 0 * total, 3 * total])
    tables.write("counters", counts.shape, counter=[0, 1], value=counts, **place)
    metrics = np.dstack([1e3 * flops / total, flops / (3 * total)])
    tables.write("metrics", metrics.shape, metric=[0, 1], value=metrics, **place)


def _write_views(h5):
    for table in ("events", "stats", "counters", "metrics"):
        count = len(h5[table]) // _RANKS
        source = h5py.VirtualSource(".", table, h5[table].shape, h5[table].dtype)
        for rank in range(_RANKS):
            layout = h5py.VirtualLayout((count,), h5[table].dtype)
            layout[:] = source[rank * count : (rank + 1) * count]
            h5.require_group(f"ranks/{rank}").create_virtual_dataset(table, layout)


def _write_solver(tables, steps):
    total, shortest, longest = _write_timeline(tables, steps)
    calls = np.maximum(steps * np.bincount(_STEP_PATHS), 1)
    _write_tree(tables, _NAMES, _PARENTS)
    _write_stats(tables, _PARENTS, calls, total, shortest, longest)
    _write_counters(tables, calls, total)
    _write_traffic(tables, _RANKS, steps, [_SENDRECV], [_ALLREDUCE])
    tables.write("communicators", 1, size=_RANKS, name="MPI_COMM_WORLD", ranks=f"0-{_RANKS - 1}")
    rows = {"event": calls.sum(), "message": 3 * steps, "stat": len(_NAMES)}
    rows |= dict.fromkeys(("counter", "metric"), 2 * len(_NAMES))
    _write_ranks(tables, _RANKS, _RANKS // 2, total[0, 0], **rows)
    _write_views(tables.h5)


def _write_wide_job(tables, size, path_count):
    """Phases of ten paths: the phase, its halo exchange, its reduction and its kernels."""
    steps, names, parents = 1000, [ROOT], [-1]
    for phase, place in (divmod(number, 10) for number in range(path_count - 1)):
        first = f"phase_{phase}", "MPI_Sendrecv", "MPI_Allreduce"
        names.append(first[place] if place < 3 else f"phase_{phase}.kernel_{place - 3}")
        parents.append(1 + 10 * phase if place else 0)
    random = np.random.default_rng(0)
    total = random.integers(98, 103, (size, path_count)) * random.integers(1, 9, path_count) * 10**6
    total[::1000, names.index("phase_0.kernel_0")] += 20 * 10**9
    for phase in range(1, path_count, 10):
        inside = total[:, phase : phase + 10].sum(axis=1)
        total[:, phase + 2] += inside.max() - inside
        total[:, phase] = inside.max()
    total[:, 0] = total[:, 1::10].sum(axis=1) + 10**6
    calls = np.array([1] + [steps] * (path_count - 1))
    spread = total // calls // 10 * (calls > 1)
    _write_tree(tables, names, parents)
    _write_stats(tables, parents, calls, total, total // calls - spread, total // calls + spread)
    _write_traffic(tables, size, steps, range(2, path_count, 10), range(3, path_count, 10))
    _write_ranks(tables, size, 128, total[0, 0], stat=path_count)
