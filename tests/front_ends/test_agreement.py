"""On random jobs, finished and killed, every front end gives the same number for a quantity.

The truth is worked out here, in plain Python from the file's rows. Each front end is read as its
users read it, and yields (place, quantity, value). A value is a number, None, or printed text.
"""

import csv
import importlib
import io
import json
import multiprocessing
import random
import re
import shutil
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

from support.commands import command
from support.constructed import Job
from support.harness import SOURCE, mpirun, run
from support.profile import ROOT, Profile
from support.reports import Page

FILE, RANKS, AWAITING = "p.h5", 3, "(awaiting)"
NAMES = ["a", "b", "two words", "温度"]
OF_CALLS = ["avg", "min", "max"]
OF_TIMELINE = ["first", "last", "std", "p50", "p95", "p99"]
OF_RANKS = ["rank_mean", "rank_max", "imbalance"]
COLUMNS = ["calls", "total", "exclusive", *OF_CALLS, *OF_TIMELINE]


class Choice(NamedTuple):
    ranks: list | None = None
    exclude: str | None = None

    @property
    def flags(self):
        ranks = ["-r", ",".join(map(str, self.ranks))] if self.ranks else []
        return [*ranks, "-e", self.exclude] if self.exclude else ranks


# The truth. A place is ("region", name), ("rank", name, rank), ("path", *names) or, with all levels
# of a recursion in one row, ("folded", *names).


def timed_rows(profile, shows_awaits):
    """The rows of /stats, with `names`, and with open calls in `time` and `own`."""
    rows = [dict(row) for row in profile.stats if row["calls"] or row["open_calls"]]
    for row in rows:
        lasted = profile.ranks[row["rank"]]["end_ns"] - row["open_since_ns"]
        row["time"] = row["total_ns"] + row["open_calls"] * max(lasted, 0)
        row["names"], lane = profile.paths[row["path"]], profile.lanes[row["lane"]]
        events = profile.events[lane["first_event"] :][: lane["event_count"]]
        row["events"] = events[events["path"] == row["path"]][["start_ns", "duration_ns"]].tolist()
    for row in rows:
        inner = [it for it in rows if (it["lane"], it["names"][:-1]) == (row["lane"], row["names"])]
        awaits = sum(it["time"] for it in inner if it["names"][-1] == AWAITING)
        left = max(row["time"] - sum(it["time"] for it in inner), 0)
        row["own"] = (left if row["open_calls"] else row["self_ns"]) + awaits * (not shows_awaits)
    return [row for row in rows if shows_awaits or row["names"][-1] != AWAITING]


def folded(names):
    """The place of each level of a recursion is that of the outermost."""
    place, first = (), {}
    for name in names:
        place = first.setdefault(name, (*place, name))
    return place


def of_timeline(calls):
    times = [duration / 1e9 for _, duration in calls]
    found = {f"p{n}": np.percentile(times, n) for n in (50, 95, 99)}
    calls.sort(key=lambda call: -call[1])  # the longest wins a tie
    found["first"] = min(calls, key=lambda call: call[0])[1] / 1e9
    found["last"] = max(calls, key=sum)[1] / 1e9
    return found | {"std": statistics.pstdev(times)}


def quantities(rows, counts_recursion_once):
    found = dict.fromkeys([*COLUMNS, *OF_RANKS, "slowest_rank"])
    found |= {key: sum(row[key] for row in rows) for key in ("calls", "open_calls")}
    found["ranks"], by_rank = len({row["rank"] for row in rows}), defaultdict(float)
    for row in rows:
        is_inner = counts_recursion_once and row["names"][-1] in row["names"][:-1]
        if row["calls"] or (row["time"] and not is_inner):
            by_rank[row["rank"]] += 0 if is_inner else row["time"] / 1e9
    if by_rank:
        mean, most = statistics.mean(by_rank.values()), max(by_rank.values())
        found |= {"total": sum(by_rank.values()), "exclusive": sum(r["own"] for r in rows) / 1e9}
        found |= {"rank_mean": mean, "rank_max": most, "imbalance": 100 * (most / mean - 1)}
        found["slowest_rank"] = min(rank for rank, time in by_rank.items() if time == most)
    if done := [row for row in rows if row["calls"]]:
        found["avg"] = sum(row["total_ns"] for row in done) / found["calls"] / 1e9
        found["min"] = min(row["min_ns"] for row in done) / 1e9
        found["max"] = max(row["max_ns"] for row in done) / 1e9
        found |= of_timeline([call for row in done for call in row["events"]])
    return found


def truth(choice, shows_awaits):
    places, run_ns = defaultdict(list), 0
    for row in timed_rows(Profile(FILE), shows_awaits):
        name, shown = row["names"][-1], [it for it in row["names"] if it != choice.exclude]
        if name != choice.exclude and row["rank"] in (choice.ranks or [row["rank"]]):
            own = ("region", name), ("rank", name, row["rank"]), ("folded", *folded(shown))
            for place in (*own, ("path", *shown)):
                places[place].append(row)
            run_ns += row["time"] * (row["names"] == (ROOT,))
    found = {place: quantities(rows, place[0] != "path") for place, rows in places.items()}
    for values in found.values():
        values["percent"] = values["total"] and 100 * values["total"] / (run_ns / 1e9)
    return found


# The front ends.

MEMBERS = {key: f"{key}_duration" for key in COLUMNS} | {
    "calls": "num_calls",
    "avg": "average_duration",
}
FIELDS = {key: f"{key}_seconds" for key in (*COLUMNS, *OF_RANKS)} | {"imbalance": "imbalance_pct"}
FIELDS |= {key: key for key in ("calls", "open_calls", "ranks", "slowest_rank")}
FIELDS["percent"] = "run_pct"


def picked(place, record, names):
    return ((place, key, record[name]) for key, name in names.items())


def of_frames(choice, pooled, by_rank):
    for row in pooled.to_dict("records") if not choice.ranks else ():
        yield from picked(("region", row["name"]), row, MEMBERS | {"imbalance": "imbalance"})
    for row in by_rank.to_dict("records"):
        if row["rank"] in (choice.ranks or [row["rank"]]):
            yield from picked(("rank", row["name"], row["rank"]), row, MEMBERS)


def results_classes(sp, choice):
    members = MEMBERS | {"open_calls": "open_calls"}
    for region in sp.load(FILE).get_regions(exclude=choice.exclude):
        parts = {("rank", region.name, r): region[r] for r in choice.ranks or region if r in region}
        for place, part in (
            parts if choice.ranks else parts | {("region", region.name): region}
        ).items():
            yield from ((place, key, getattr(part, name)) for key, name in members.items())


def data_frames(sp, choice):
    frames = (sp.load(FILE).to_dataframe(None, choice.exclude, it) for it in (False, True))
    return of_frames(choice, *frames)


def statistics_json(sp, choice):
    keys = "avg", "min", "max", "first", "last", "std", "total"
    names = {key: f"{MEMBERS[key]}_seconds" for key in keys} | {"calls": "count"}
    (file,) = sp.collect_region_statistics(sp.load(FILE), **choice._asdict())["files"]
    for name, region in file["region_statistics"].items():
        yield from picked(("region", name), region, names)
        for rank, part in region["per_rank"].items():
            yield from picked(("rank", name, int(rank)), part, names)


def json_profile(sp, choice):
    names = {key: MEMBERS[key] for key in ("calls", "total", "exclusive", *OF_CALLS)}
    file = sp.write_json(sp.load(FILE), "p.json", **choice._asdict())
    for region in json.loads(file.read_text())["regions"]:
        yield from picked(("region", region["name"]), region, names)


def csv_tables(sp, choice):
    command("export", "csv", FILE, "-o", "csv", "--tables", "regions", *choice.flags)
    times = {"total": "total_ns", "exclusive": "self_ns", "min": "min_ns", "max": "max_ns"}
    for row in csv.DictReader(io.StringIO(Path("csv/profile_regions.csv").read_text())):
        place = "rank", row["region"], int(row["rank"])
        yield from ((place, key, int(row[key])) for key in ("calls", "open_calls"))
        yield from ((place, k, int(row[n]) / 1e9 if row[n] else None) for k, n in times.items())


def csv_paths(sp, choice):
    """Its rows are by lane, and keep the regions that are filtered out in their paths."""
    command("export", "csv", FILE, "-o", "csv", "--tables", "paths", *choice.flags)
    totals = defaultdict(list)
    for row in csv.DictReader(io.StringIO(Path("csv/profile_paths.csv").read_text())):
        names = (name for name in row["call_path"].split(" > ") if name != choice.exclude)
        totals[("path", *names)].extend([int(row["total_ns"]) / 1e9] if row["total_ns"] else [])
    return ((place, "total", sum(times) if times else None) for place, times in totals.items())


def inspect_json(sp, choice):
    document = command("inspect", FILE, "--json", "--top", 999, *choice.flags).json
    for region in document["regions"]:
        yield from picked(("region", region["name"]), region, FIELDS)
    names = {key: key for key in ("calls", "open_calls", "ranks", "slowest_rank")}
    names |= {"rank_mean": "mean_seconds", "rank_max": "max_seconds"}
    for node in document["call_tree"]:
        yield from picked(("path", *node["path"]), node, names)


def mcp(sp, choice):
    tools = importlib.import_module("scope_profiler.mcp_server.tools")
    filters = {"ranks": choice.ranks, "exclude": choice.exclude and [choice.exclude]}
    for region in tools.inspect_profile(FILE, **filters)["regions"]["items"]:
        names = {key: key for key in FIELDS} | {"ranks": "num_ranks", "percent": "run_pct"}
        yield from picked(("region", region["name"]), region, names)


def diff(sp, choice):
    """It leaves out what neither side has."""
    metrics = [word for key in (*COLUMNS, *OF_RANKS) for word in ("-m", key)]
    words = "diff", FILE, FILE, "--json", "--top", 999, *metrics, *choice.flags
    for flags in [], ["--by-rank"]:
        for it in command(*words, *flags).json["changes"]:
            place = ("rank", it["region"], it["rank"]) if flags else ("region", it["region"])
            yield from ((place, it["metric"], it[side]) for side in ("baseline", "candidate"))


def check(sp, choice):
    """Against a baseline with other regions, each is new, and so is listed."""
    words = "check", "other.h5", FILE, "--json", "--fail-on-new", "--top", 999, *choice.flags
    for it in command(*words, "-m", "calls", "-m", "total", "-m", "avg", status=1).json[
        "violations"
    ]:
        yield ("region", it["region"]), it["metric"], it["candidate"]


def plot_data(sp, choice):
    metrics = ["total", "own", *OF_CALLS, "first", "last"]
    words = "--plots", "durations", "rank_heatmap", "imbalance", "--metrics", *metrics
    command("export", "plot-data", FILE, "-o", "plots", "--format", "json", *words, *choice.flags)
    data = {it.stem: json.loads(it.read_text()) for it in Path("plots").glob("*_data.json")}
    for bar in data["durations_data"]["bars"]:
        key = bar["metric"].replace("own", "exclusive")
        yield ("region", bar["region"]), key, bar["value_seconds"]
    for cell in data["rank_heatmap_data"]["points"]:
        yield ("rank", cell["region"], cell["rank"]), "total", cell["total_duration_seconds"]
    for point in data["imbalance_data"]["points"]:
        yield ("region", point["region"]), "rank_mean", point["mean_over_ranks_seconds"]


def of_cells(kind, rows, keys):
    """Each row has its indented name, and then a text for each of `keys`."""
    names = []
    for name, *cells in rows:
        depth = (len(name) - len(name.lstrip())) // 2
        names[depth:] = [name.strip().removesuffix(" (recursive)")]
        for key, cell in zip(keys, cells, strict=False):
            if key == "calls":
                cell, _, rest = cell.partition(" + ")
                yield (kind, *names), "open_calls", rest.removesuffix(" open") or "0"
            yield (kind, *names), key, cell


def text_rows(text):
    """Of the first table, below its rule."""
    lines = re.split("^[-─ ]{9,}\n", text, flags=re.M)[1].split("\n\n")[0].splitlines()
    return [re.split(r"(?<=\S)  +", line) for line in lines if re.search(r"\S  ", line)]


def print_summary(sp, choice):
    keys, text = [*COLUMNS, "ranks", "imbalance", "percent"], io.StringIO()
    sp.load(FILE).print_summary(columns=["region", *keys], stream=text, **choice._asdict())
    return of_cells("folded", text_rows(text.getvalue()), keys)


def inspect_text(sp, choice):
    words, keys = ("inspect", FILE, "--top", 999, *choice.flags, "--sections"), COLUMNS + OF_RANKS
    yield from of_cells("region", text_rows(command(*words, "regions", "--columns", *keys)), keys)
    keys = "calls", "ranks", "rank_mean", "rank_max", "slowest_rank"
    keys = keys if len(Profile(FILE).ranks) > 1 else ("calls", "total")
    yield from of_cells("path", text_rows(command(*words, "tree")), keys)


def report(sp, choice):
    keys = [*COLUMNS, *OF_RANKS, "ranks", "slowest_rank", "percent"]
    command("report", FILE, "--no-charts", "--columns", *keys, *choice.flags)
    page = Page()
    rows = zip(page.depths["tree"], page.rows["tree"][1:], strict=True)
    return of_cells("folded", (["  " * depth + row[0], *row[1:]] for depth, row in rows), keys)


def in_a_shell(hidden):
    shell = InteractiveShell.instance(ipython_dir=".")
    shell.run_line_magic("load_ext", "scope_profiler.ipython_magics")
    shell.run_line_magic("scope_load", f"-q {FILE}")
    return [shell.run_line_magic("scope_df", f"{hidden} {it}") for it in ("", "--per-rank")]


def magics(sp, choice):
    """In a child, since a shell changes its process for good."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        hidden = f"--exclude {choice.exclude}" if choice.exclude else ""
        return of_frames(choice, *pool.apply_async(in_a_shell, [hidden]).get(120))


def c_summary(text):
    lines = text.partition("  calls  ranks")[2].split("\n\n")[0].splitlines()[1:]
    rows = []
    for line in filter(re.compile(r"\S  ").search, lines):
        name, calls, *cells = re.split(r"(?<=\S)  +", line[2:])
        still_open = re.search(r"\d+ open$", line)
        rows.append([name, f"{calls} + {still_open[0]}" if still_open else calls, *cells])
    return of_cells("path", rows, ("calls", "ranks", "rank_mean", "rank_max", "slowest_rank"))


FRONT_ENDS = [results_classes, data_frames, statistics_json, json_profile, csv_tables, inspect_json]
FRONT_ENDS += [csv_paths, mcp, diff, check, plot_data, print_summary, inspect_text, report, magics]


# The comparison.

UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "": 1, "%": 1}


def agrees(shown, true):
    """Printed text must be right to its last digit."""
    if shown in (None, "-", "\N{EN DASH}") or shown != shown:
        return true is None
    if true is None:
        return False
    if not isinstance(shown, str):
        return shown == pytest.approx(true, rel=1e-9, abs=1e-12)
    number, unit = re.fullmatch(r"\+?([\d.]+) ?(.*)", shown.replace(",", "")).groups()
    step = 10.0 ** -len(number.partition(".")[2])
    return abs(float(number) - true / UNITS[unit]) <= 0.5001 * step


def disagreements(name, values, truths, is_whole=True):
    values = list(values)
    places = {place for place, _, _ in values}
    with_awaits = {place[0] for place in places if AWAITING in place} & {"path", "folded"}
    true = {
        place: found
        for shows_awaits in (False, True)
        for place, found in truths[shows_awaits].items()
        if shows_awaits == (place[0] in with_awaits)
    }
    assert len(places) > 2, f"{name} shows nothing"
    for place, key, shown in values:
        if not agrees(shown, expected := true.get(place, {}).get(key)):
            yield f"{name}: {key} of {place} is {shown!r}, not {expected}"
    kinds = {place[0] for place in places}
    for place in true.keys() - places if is_whole else ():
        if place[0] in kinds and true[place]["total"]:
            yield f"{name} lacks {place}"


def assert_agreement(sp, summary, *choices):
    other = Job(RANKS)
    other.work("other", 1)
    other.write("other.h5")
    found = []
    for choice in choices:
        truths = [truth(choice, shows_awaits) for shows_awaits in (False, True)]
        for read in FRONT_ENDS:
            found += disagreements(
                f"{read.__name__} {choice}", read(sp, choice), truths, read != check
            )
        if choice == Choice():
            found += disagreements("the C summary", c_summary(summary), truths, is_whole=False)
    assert not found, "\n".join(found)


def random_steps(chance, depth):
    """Leaves some regions open."""
    steps, stack = [], []
    for _ in range(chance.randrange(10, 30)):
        name, draw = chance.choice(NAMES), chance.random()
        if draw < 0.15:
            steps.append(f"calls:{chance.randrange(1, 40)}:{name}")
        elif len(stack) < depth and (draw < 0.65 or not stack):
            stack.append(name)
            steps.append(f"+{name}")
        elif stack:
            steps.append(f"-{stack.pop()}")
    return steps


@pytest.mark.parametrize(("seed", "is_killed"), [(1, False), (2, True)])
def test_on_ranks_with_threads_and_recursion(sp, play_mpi, seed, is_killed):
    chance, script = random.Random(seed), ["mpi:init"]
    for rank in range(RANKS):
        Path(f"thread-{rank}").write_text("\n".join(random_steps(chance, 2)) + "\n")
        steps = [f"threads:{rank}:file:thread-{rank}", *random_steps(chance, 3)]
        Path(f"main-{rank}").write_text("\n".join(steps[rank == 0 :]) + "\n")
        script.append(f"@{rank}:file:main-{rank}")
    script += ["mpi:barrier", *(["@1:+stuck", "kill:9"] if is_killed else ["mpi:finalize"])]
    done = run(*mpirun(RANKS), "scope-launch", "-o", FILE, play_mpi, *script, status=None)
    summary = run("scope-merge", "--ended", FILE).stderr if is_killed else done.stderr
    assert bool(Profile(FILE).calls(column="open_calls")) == is_killed
    assert_agreement(sp, summary, Choice(), *[Choice([1, 2], "b")] * is_killed)


TASKS = """
import asyncio, random
chance = random.Random(3)

async def work(depth):
    for _ in range(chance.randrange(1, 3)):
        with sp.region(chance.choice("ab")):
            await (work(depth - 1) if depth else asyncio.sleep(chance.random() / 1000))

async def stuck():
    with sp.region("stuck"):
        await asyncio.sleep(0)
        await asyncio.sleep(1000)

async def main():
    task = asyncio.create_task(stuck())
    await asyncio.gather(work(1), work(2), work(1))
    os.kill(os.getpid(), 9)

with sp.session(output="p.h5", track_async=True), sp.region("loop"):
    asyncio.run(main())
"""


def test_on_tasks_that_were_killed_while_they_awaited(sp, python):
    python.run(TASKS, status=-9)
    summary = run("scope-merge", "--ended", FILE).stderr
    assert Profile(FILE).region_calls(column="open_calls").keys() >= {"stuck", AWAITING}
    assert_agreement(sp, summary, Choice())


def test_on_gpu_times_with_a_row_for_the_rest(sp):
    shutil.copy(SOURCE / "tests/formats/1/sampled-merged.h5", FILE)
    with h5py.File(FILE, "r+") as h5:
        rows = h5.pop("gpu_stats")[()]
        (true,), rest = rows["total_ns"] / 1e9, rows.copy()
        rest["lane"] = rest["path"] = -1
        h5["gpu_stats"] = np.append(rows, rest)
    results = sp.load(FILE)
    command("export", "csv", FILE, "-o", "csv", "--tables", "regions")
    table = csv.DictReader(io.StringIO(Path("csv/profile_regions.csv").read_text()))
    regions = command("inspect", FILE, "--json", "--columns", "gpu_total").json["regions"]
    frame = results.to_dataframe().set_index("name")["gpu_total_duration"]
    for found in (
        {region.name: region.gpu_total_duration for region in results},
        {row["region"]: int(ns) / 1e9 if (ns := row["gpu_total_ns"]) else None for row in table},
        {region["name"]: region["gpu_total_seconds"] for region in regions},
        frame.to_dict(),
    ):
        assert found.keys() == set(results.region_names) > {"kernel"}
        assert all(agrees(time, true if name == "kernel" else None) for name, time in found.items())
    (change,) = command("diff", FILE, FILE, "--json", "-m", "gpu_total").json["changes"]
    assert (change["region"], change["baseline"]) == ("kernel", true)


def test_the_comparison_finds_a_wrong_digit_and_a_zero_for_what_is_absent():
    assert agrees("1.23 ms", 0.001234) and agrees("-", None) and agrees("+12%", 12.4)
    assert not agrees("1.24 ms", 0.001234) and not agrees(None, 0.0)
    assert not agrees(0.0, None) and not agrees("0 ns", None)
