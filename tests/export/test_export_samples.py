"""The exports of sampled time and memory, each read by the tool that it is for."""

import json
import pstats
import re
from pathlib import Path
from xml.etree import ElementTree

import gprof2dot
import pandas
import pytest

from support.commands import command
from support.constructed_samples import MIB, SAMPLE, Line, sampled_job
from support.harness import run
from support.profile import ROOT
from support.reports import solver

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
ODD = "a;b</text>温度"
LINES = [Line(5, "=1+1", [30, 10], holds=8, function=ODD), Line(7, "keep()", 20, leaks=[0, 50])]
TOTALS = {"samples": 80 * SAMPLE, "allocated": 98 * MIB, "at_peak": 66 * MIB, "unfreed": 50 * MIB}

PROGRAM = """
import scope_profiler as sp, time
with sp.session(output="real.h5", sample=True, memory=True):
    with sp.region("fill"):
        kept = [bytearray(1 << 20) for _ in range(20)]
        end = time.process_time() + 0.3
        while time.process_time() < end:
            sum(range(1000))
"""


@pytest.fixture
def exported():
    def exported(kind, *words, file=None):
        file = file or sampled_job("a.h5", LINES)
        return command("export", kind, file, "-o", "out", *words).splitlines()

    return exported


def folded(file):
    lines = (line.rpartition(" ") for line in Path(file).read_text().splitlines())
    return {stack: int(weight) for stack, _, weight in lines}


@pytest.mark.parametrize("weight", TOTALS)
def test_each_consumer_reads_the_total(exported, weight):
    total, words, is_time = TOTALS[weight], ("--weight", weight, "--sum-ranks"), weight == "samples"
    (file,) = exported("folded", *words)
    assert f"all ({total:,} samples" in run("perl", FLAMEGRAPH_PL, file).stdout
    (file,) = exported("prof", *words)
    assert pstats.Stats(file).print_stats().total_tt == pytest.approx(total / 1e9**is_time)
    assert ("/src/app.py", 7, "work") in pstats.Stats(file).stats
    graph = gprof2dot.PstatsParser(file).parse()
    assert graph[gprof2dot.TIME] == pytest.approx(total / 1e9**is_time)
    document = json.loads(Path(*exported("speedscope", *words)).read_text())
    (profile,) = document["profiles"]
    assert (sum(profile["weights"]), profile["unit"]) == (total, ["bytes", "nanoseconds"][is_time])
    frame = {"name": "work (app.py:7)", "file": "/src/app.py", "line": 7}
    assert frame in document["shared"]["frames"]
    title = ElementTree.parse(*exported("flamegraph", *words)).find(".//{*}title").text
    assert ("(800.000 ms, " if is_time else f"({total // MIB}.000 MiB, ") in title


def test_stacks_are_under_their_regions_on_the_first_rank_that_has_any(exported):
    assert exported("folded", "--weight", "unfreed") == ["out/profile_unfreed_rank1.folded"]
    stack = f"{ROOT};solve;main (app.py:99);work (app.py:7)"
    assert folded("out/profile_unfreed_rank1.folded") == {stack: 50 * MIB}
    svg = ElementTree.parse(*exported("flamegraph", "--weight", "samples", "--no-call-paths"))
    titles = [title.text for title in svg.iterfind(".//{*}title")]
    assert f"{ODD} (app.py:5) (300.000 ms, 60.00%, 30 samples)" in titles


def test_samples_are_the_default_only_without_regions(exported):
    assert folded(*exported("folded")) == {f"{ROOT};solve": 100 * SAMPLE}
    file = sampled_job("b.h5", LINES, region=None)
    assert sum(folded(*exported("folded", file=file)).values()) == 50 * SAMPLE
    assert folded(*exported("folded", "--weight", "regions", file=file)) == {ROOT: 100 * SAMPLE}


def test_a_weight_that_is_lacking_has_a_cause(sp):
    words = "-o", "out", "--weight"
    shown = command("export", "prof", solver().write(), *words, "at-peak", status=1)
    assert "has no bytes live at the peak; record with --memory" in shown.errors
    file = sampled_job("a.h5", LINES)
    shown = command("export", "prof", file, *words, "samples", "-e", "solve", status=1)
    assert "no sampled CPU time in the chosen ranks and regions" in shown.errors
    with pytest.raises(ValueError, match="no weight 'heap'"):
        sp.to_pstats(sp.load(file), weight="heap")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_tables(exported, kind):
    read = getattr(pandas, f"read_{kind}")
    tables = {re.search(r"_(\w+)\.", file)[1]: read(file) for file in exported(kind)}
    samples = tables["samples"].merge(tables["stacks"], on="stack")
    assert samples[["python_ns", "native_ns", "system_ns"]].sum().sum() == TOTALS["samples"]
    assert samples.query("line == 5")[["region", "source", "call_stack"]].values[0].tolist() == [
        "solve",
        "'" * (kind == "csv") + "=1+1",
        f"main (app.py:99) > {ODD} (app.py:5)",
    ]
    assert tables["memory"].groupby("line")["unfreed_bytes"].sum().to_dict() == {5: 0, 7: 50 * MIB}
    assert tables["rss"].groupby("rank")["rss_bytes"].max().tolist() == [28 * MIB, 78 * MIB]


def test_a_real_run_and_its_json(python, exported, sp):
    python.run(PROGRAM)
    results = sp.load("real.h5")
    for file in ("real.h5", *exported("json", file="real.h5")):
        stacks = folded(*exported("folded", "--weight", "samples", file=file))
        assert sum(stacks.values()) == round(results.samples.time * 1e9)
        assert any(re.search(r";fill;.*<module> \(app.py:\d+\)", stack) for stack in stacks)
        stacks = folded(*exported("folded", "--weight", "at_peak", file=file))
        assert sum(stacks.values()) == results.memory.by_rank[0].peak > 20 * MIB
