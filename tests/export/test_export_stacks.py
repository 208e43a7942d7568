"""The exports of totals, each read by the tool that it is for."""

import ast
import html
import pstats
import re
import socket
import urllib.parse
import urllib.request
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import gprof2dot
import pytest
from pycubexr import CubexParser

from support.constructed import MS, Job
from support.export_profiles import ALL, NAMES, inclusive, without_zeros
from support.harness import PYTHON, run, started
from support.profile import ROOT

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SVG = "{http://www.w3.org/2000/svg}"


def by_name(file):
    """Without the entry for the rank, which has no caller."""
    return {key[2]: row for key, row in pstats.Stats(file).stats.items() if row[4]}


@pytest.mark.parametrize("kind", ALL)
def test_pstats_has_each_call_path_with_its_caller(kind, sample, export):
    profile, found = sample(kind), {}
    for rank, file in enumerate(
        export("prof", profile.file, "--label", "run", *profile.every_rank)
    ):
        for name, (primitive, calls, _, total, callers) in by_name(file).items():
            found[rank, tuple(name.split(" > "))] = calls, round(total * 1e9)
            ((caller, edge),) = callers.items()
            assert caller[2] == (name.rpartition(" > ")[0] or f"<run rank {rank}>")
            assert (edge[0], edge[3], primitive) == (calls, total, calls)
        pstats.Stats(file).sort_stats("cumulative").print_stats().print_callers().print_callees()
    assert found == profile.totals()


@pytest.mark.parametrize("kind", ["mpi", "dropped", "aggregated"])
def test_pstats_by_region_equals_the_results(kind, sample, export, sp):
    words = "--no-call-paths", "--sum-ranks", "-e", r"\(awaiting"
    (file,) = export("prof", sample(kind).file, *words)
    found = by_name(file)
    assert {name: row[1:4] for name, row in found.items()} == {
        region.name: (region.num_calls, region.exclusive_duration, region.total_duration)
        for region in sp.load(sample(kind).file)
    }
    primitive, calls, *_, callers = found["descend"]
    assert primitive * 13 == calls * 10
    # Of the three calls from "between", one is not inside another.
    (edge,) = (edge for caller, edge in callers.items() if caller[2] == "between")
    assert edge[:2] == (calls * 3 // 13, calls // 13)


@pytest.mark.parametrize("kind", ["mpi", "killed"])
def test_gprof2dot(kind, sample, export):
    profile = sample(kind)
    (file,) = export("prof", profile.file)
    graph = gprof2dot.PstatsParser(file).parse()
    found = {
        (0, tuple(function.name.split(":", 2)[2].split(" > "))): (
            function.called,
            round(function[gprof2dot.TOTAL_TIME] * 1e9),
        )
        for function in graph.functions.values()
        if not function.name.endswith(" rank 0>")
    }
    assert found == profile.totals(0)
    gprof2dot.main(["-f", "pstats", "-n", "0", "-e", "0", "-o", "graph.dot", file])
    assert Path("graph.dot").read_text().count(" -> ") == len(found)


def test_snakeviz(sample, export):
    profile = sample("mpi")
    (file,) = export("prof", profile.file)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = PYTHON, "-u", "-m", "snakeviz", "--server", "-H", "127.0.0.1", "-p", port, file
    with started("timeout", 60, *command) as server:
        address = re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())[0]
        url = f"http://{address}/snakeviz/{urllib.parse.quote(str(Path(file).absolute()), '')}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = direct.open(url, timeout=60).read().decode()
    tree = ast.literal_eval(re.search(r"var profile_data = (.*);\n", page)[1])
    found = {
        (0, tuple(key[key.index("(") + 1 : -1].split(" > "))): (row[1], round(row[3] * 1e9))
        for key, row in ((key, entry["stats"]) for key, entry in tree.items() if entry["callers"])
    }
    assert found == profile.totals(0)
    assert sum(not entry["callers"] for entry in tree.values()) == 1


def folded_stacks(file):
    lines = (line.rpartition(" ") for line in Path(file).read_text().splitlines())
    return [([restored(it) for it in stack.split(";")], int(weight)) for stack, _, weight in lines]


def restored(name):
    return name.replace("\N{FULLWIDTH SEMICOLON}", ";").rstrip()


@pytest.mark.parametrize("kind", ALL)
def test_folded_stacks_and_flamegraph_pl(kind, sample, export):
    profile = sample(kind)
    (file,) = export("folded", profile.file)
    expected = without_zeros(profile.times(0))
    assert inclusive(0, folded_stacks(file)) == expected
    drawn = run("perl", FLAMEGRAPH_PL, "--minwidth", "0", "--countname", "ns", file)
    titles = re.findall(r"<title>(.*) \(([\d,]+) ns, [\d.]+%\)</title>", drawn.stdout)
    boxes = [(restored(html.unescape(name)), int(ns.replace(",", ""))) for name, ns in titles]
    whole = sum(time for (_, stack), time in expected.items() if len(stack) == 1)
    brackets = str.maketrans("<>", "()")  # as it does to every name
    wanted = [(stack[-1].translate(brackets), time) for (_, stack), time in expected.items()]
    wanted.append(("all", whole))
    assert (Counter(boxes), drawn.stderr) == (Counter(wanted), "")


def boxes_of(file):
    """(title, x, y, width, label) of each."""
    return [
        (
            group.findtext(f"{SVG}title"),
            *(float(group.find(f"{SVG}rect").get(it)) for it in ("x", "y", "width")),
            group.findtext(f"{SVG}text"),
        )
        for group in ElementTree.parse(file).getroot()
    ]


@pytest.mark.parametrize("kind", ALL)
def test_flame_graph_is_to_scale(kind, sample, export):
    profile, found, stack = sample(kind), {}, []
    totals = {key: row for key, row in profile.totals(0).items() if row[1]}
    whole = sum(time for (_, names), (_, time) in totals.items() if len(names) == 1)
    (file,) = export("flamegraph", profile.file, "--threshold", 0, "--width", whole)
    (_, _, bottom, *_), *boxes = boxes_of(file)
    for title, x, y, width, _ in boxes:
        name, calls = re.fullmatch(r"(.*) \(.*%, ([\d,]+) calls?\)", title).groups()
        stack[int(bottom - y) // 20 - 1 :] = [(name, x, x + width)]
        assert all(left <= x and x + width <= right for _, left, right in stack)
        found[0, tuple(name for name, *_ in stack)] = int(calls.replace(",", "")), width
    assert found == totals


def small_job():
    job = Job(2)
    with job.region("solve"):
        job.work("a very long name that does not fit", 10)
        with job.region("wrapper"):
            job.work(None, 4)
            job.work("kernel", [85, 185])
    job.work("kernel", 1)
    return job.write()


def test_flame_graph_options(export):
    (file,) = export("flamegraph", small_job(), "--threshold", 2, "--fixed-width", "--width", 1000)
    assert ElementTree.parse(file).getroot().get("width") == "1000"
    assert {label: (x, width) for _, x, _, width, label in boxes_of(file)} == {
        "job rank 0": (0, 1000),
        ROOT: (0, 1000),
        "solve": (0, 990),
        "wrapper": (0, 890),
        "kernel": (0, 850),
        "a very long…": (890, 100),
    }
    (file,) = export("flamegraph", "job.h5", "--no-call-paths")
    assert ElementTree.parse(file).getroot().get("width") is None
    assert "kernel (86.000 ms, 86.00%, 2 calls)" in [title for title, *_ in boxes_of(file)]


def test_what_is_filtered_out_is_own_time_of_its_caller(export):
    (file,) = export("folded", small_job(), "-i", "solve", "kernel", "--sum-ranks")
    assert folded_stacks(file) == [
        (["solve"], 28 * MS),
        (["solve", "kernel"], 270 * MS),
        (["kernel"], 2 * MS),
    ]


def test_stacks_of_another_weight(sp):
    from scope_profiler.export import flamegraph, folded, prof
    from scope_profiler.model import weighted_stacks as stacks

    main, grow = stacks.Frame("main", "app.c", 3), stacks.Frame("grow")
    heap = stacks.Stacks("heap", "bytes")
    heap.add([main, grow], 2048, count=2)
    heap.add([main, grow, grow], 1024)
    folded.write_folded(heap, "heap.folded")
    assert Path("heap.folded").read_text() == "main;grow 2048\nmain;grow;grow 1024\n"
    table = prof.as_pstats(heap, call_paths=False).stats
    assert table["~", 0, "grow"][2:4] == (3072, 3072) and table["app.c", 3, "main"][2:4] == (
        0,
        3072,
    )
    flamegraph.write_flamegraph(heap, "heap.svg", True, 1200, 0.001, True)
    assert boxes_of("heap.svg")[0][0] == "heap (3.000 KiB, 100.00%)"


def cube_values(cube, metric, **conversion):
    """By (rank, stack), summed over the rank's locations."""
    values, sums = cube.get_metric_values(cube.get_metric_by_name(metric)), Counter()
    ranks = {
        location.id: int(group.rank)
        for node in cube._anchor_result.system_tree_nodes[0]._system_tree_node_children
        for group in node._location_group_children
        for location in group.all_locations()
    }
    (root,) = cube.get_root_cnodes()
    is_added = root.region.paradigm == "measurement"
    pending = [(node, ()) for node in (root.get_children() if is_added else [root])]
    while pending:
        node, above = pending.pop()
        stack = (*above, node.region.name)
        pending += [(child, stack) for child in node.get_children()]
        for location, value in enumerate(values.cnode_values(node, **conversion).tolist()):
            sums[ranks[location], stack] += value
    return without_zeros(sums)


@pytest.mark.parametrize("kind", ALL)
def test_pycubexr(kind, sample, export):
    profile = sample(kind)
    (file,) = export("cube", profile.file)
    with CubexParser(file) as cube:
        assert cube_values(cube, "visits") == {key: row[0] for key, row in profile.totals().items()}
        times = cube_values(cube, "time", convert_to_inclusive=True)
        assert {key: round(t * 1e9) for key, t in times.items()} == without_zeros(profile.times())
        assert len(cube.get_locations()) == len({row["lane"] for row in profile.stats})


def test_cube_has_bytes_and_counters(sample, export):
    (file,) = export("cube", sample("instant").file, "-r", 1)
    step = (ROOT, "step")
    with CubexParser(file) as cube:
        assert cube_values(cube, "bytes_received") == {(1, (*step, "MPI_Recv")): 500_000}
        assert cube_values(cube, "FLOPS", convert_to_inclusive=True) == {
            (1, (ROOT,)): 200,
            (1, step): 200,
            (1, (*step, "work")): 150,
        }
    (file,) = export("cube", sample("instant").file, "-r", 1, "-e", "work")
    with CubexParser(file) as cube:
        assert cube_values(cube, "FLOPS") == {(1, step): 200}


def test_the_samples_have_what_they_are_for(sample):
    assert set(NAMES) <= set(sample("mpi").region_calls())
    assert {lane["kind"] for lane in sample("mpi").lanes} == {"main", "thread", "task"}
    assert sample("dropped").ranks[0]["dropped_events"] > 0 < len(sample("dropped").events)
    assert sample("killed").calls(column="open_calls") and not len(sample("aggregated").events)


def test_functions(sample, sp, capsys):
    results = sp.load(sample("mpi").file)
    files = sp.export_prof([results, results], "a/x", ranks=2)
    assert list(map(str, files)) == ["a/x_mpi_rank2.prof", "a/x_mpi_2_rank2.prof"]
    assert capsys.readouterr().out == "".join(f"Wrote {file}\n" for file in files)
    tables = sp.to_pstats([results, results], ranks=[1, 2])
    assert list(tables) == [("mpi", 1), ("mpi", 2), ("mpi_2", 1), ("mpi_2", 2)]
    assert tables["mpi", 2].stats == sp.load_prof(files[0]).stats
    assert list(sp.to_pstats(results)) == [("mpi", 0)]
    with pytest.raises(ValueError, match="not a pstats file"):
        sp.load_prof(sample("mpi").file)
    with pytest.raises(ValueError, match="has no rank 3"):
        sp.export_folded(results, "x", ranks=3)
    assert sp.export_cube(sp.ProfilingResults(is_root=False), "x") == []
