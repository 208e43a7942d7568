"""Samples of Python programs, and the results API."""

import importlib
import json
import re
import shutil
from pathlib import Path

import h5py
import pytest

from support.commands import command
from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.profile import ROOT
from support.sampling import PROGRAMS, Sampled, line_of, seconds

SPLIT = str(PROGRAMS / "split.py")
SPIN = """
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000): pass
"""


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    file = tmp_path_factory.mktemp("split") / "split.h5"
    run("scope-launch", "--sample", "-o", file, PYTHON, SPLIT, env={"PYTHONPATH": PYTHON_PACKAGE})
    return str(file)


@pytest.mark.timing
def test_seventy_percent_python_and_thirty_numpy(sp, split):
    lines = {spot.frame.line: spot for spot in sp.read_h5(split).samples.select("work").lines()}
    loop = [lines[line_of("split.py", comment)] for comment in ("loop", "body")]
    numpy = lines[line_of("split.py", "numpy")]
    assert sum(spot.share for spot in loop) == pytest.approx(0.7, abs=0.05)
    assert numpy.share == pytest.approx(0.3, abs=0.05)
    assert sum(spot.python_time for spot in loop) > 0.95 * sum(spot.time for spot in loop)
    assert numpy.python_time < 0.05 * numpy.time < numpy.native_time
    assert (numpy.frame.file, numpy.regions) == (SPLIT, (ROOT, "work"))
    assert numpy.frame.text.strip() == "np.sort(values)  # numpy"


@pytest.mark.timing
def test_filters_and_limits(sp, split):
    samples = sp.read_h5(split).samples
    assert samples.time == pytest.approx(seconds(Sampled(split).samples))
    assert sum(spot.time for spot in samples.lines()) == pytest.approx(samples.time)
    assert sum(stack.time for stack in samples.stacks()) == pytest.approx(samples.time)
    work = samples.select("work")
    assert work.time + samples.select(exclude="work").time == pytest.approx(samples.time)
    assert work.lines(2) == work.lines()[:2]
    assert work.lines(threshold=20) == [spot for spot in work.lines() if spot.share >= 0.2]
    assert not samples.select(ranks=[1])
    assert samples.select(files="no such file").lines() == []

    in_numpy = work.select(files="numpy/*.py").lines()
    assert in_numpy[0].frame.function == "sort"
    assert sum(spot.share for spot in in_numpy) == pytest.approx(0.3, abs=0.06)
    assert all(spot.frame.file != SPLIT for spot in work.select(exclude_files="split.py").lines())

    assert work.functions(1)[0].frame.function == "loop"
    (outermost,) = work.functions(1, inclusive=True)
    assert (outermost.frame.function, outermost.share) == ("<module>", pytest.approx(1))
    own = work.select(files="split.py").functions()
    assert [spot.frame.function for spot in own] == ["loop", "<module>"]


def test_inspect(split):
    text = command("inspect", split, "--sections", "samples")
    assert f"split.py:{line_of('split.py', 'numpy')} " in text
    assert "total += number * number  # body" in text
    chosen = command(
        "inspect", split, "--json", "--file", "split.py", "--threshold", "20", "-i", "work"
    )
    lines = {line["line"] for line in json.loads(chosen)["samples"]["lines"]}
    assert lines >= {line_of("split.py", "body"), line_of("split.py", "numpy")}
    assert lines <= {line_of("split.py", comment) for comment in ("loop", "body", "numpy")}
    assert "No samples" in command("inspect", split, "--include", "absent")


def test_samples_survive_json_and_checkpoints(sp, split):
    results = sp.read_h5(split)
    run("scope-profiler", "export", "json", split, "-o", "out")
    (exported,) = Path("out").iterdir()
    assert sp.read_profile(exported).samples.lines() == results.samples.lines()
    twice = sp.ProfilingResults(results._sources * 2).samples  # as two checkpoints
    assert [(spot.frame, 2 * spot.samples) for spot in results.samples.lines(3)] == [
        (spot.frame, spot.samples) for spot in twice.lines(3)
    ]


@pytest.mark.parametrize(
    ("table", "column"), [("samples", "stack"), ("stacks", "parent"), ("stacks", "frame")]
)
def test_damaged_tables_are_named(split, table, column):
    with h5py.File(shutil.copy(split, "damaged.h5"), "r+") as h5:
        h5[table][0, column] = 1 << 30
    assert (
        f"is damaged, or is not an HDF5 file: /{table}"
        in command("inspect", "damaged.h5", status=1).errors
    )


@pytest.mark.timing
def test_each_python_joins_its_frames_with_native_ones(each_python):
    script = """
    import ctypes, threading
    def 温度(a, b):
        spin(0.1)
        return 0
    def generate():
        pair = (ctypes.c_int * 2)()
        callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(温度)
        yield ctypes.CDLL(None).qsort(pair, 2, 4, callback)
    def read():
        with open("/dev/zero", "rb", 0) as zeros:
            room, end = bytearray(1 << 22), time.thread_time() + 0.1
            while time.thread_time() < end:
                zeros.readinto(room)
    with sp.session(output="p.h5", sample=250, verbose=False):
        list(generate())
        thread = threading.Thread(target=read)
        thread.start()
        thread.join()
    """
    each_python.run(SPIN + script.replace("\n    ", "\n"))
    samples, source = Sampled("p.h5").samples, Path("app.py").read_text().splitlines()
    spinning = [sample for sample in samples if "spin" in sample.functions]
    assert seconds(spinning) == pytest.approx(0.1, abs=0.04)
    for sample in spinning:
        python = [frame for frame in sample.frames if frame["kind"] == "python"]
        assert [frame["function"] for frame in python] == ["<module>", "generate", "温度", "spin"]
        assert [source[frame["line"] - 1].strip()[:5] for frame in python[:3]] == [
            *("list(", "yield", "spin(")
        ]
        between = sample.functions[2:-2]
        assert any("qsort" in name for name in between)
        assert not any("PyEval" in name for name in between)
    assert sum(sample.row["python_ns"] for sample in spinning) / 1e9 > 0.7 * seconds(spinning)
    reading = [sample for sample in samples if sample.functions[-1:] == ["read"]]
    assert sum(s.row["system_ns"] for s in reading) / 1e9 == pytest.approx(0.1, abs=0.04)
    assert {sample.lane["kind"] for sample in reading} == {"thread"}


def test_a_constructor_has_one_frame(each_python):
    """Once the call is specialized, 3.13 has a frame of its own below it, and hides that."""
    script = """
    class Thing:
        def __init__(self, seconds):
            spin(seconds)
    with sp.session(output="p.h5", sample=250, verbose=False):
        for seconds in 100 * [0] + [0.05]:
            Thing(seconds)
    """
    each_python.run(SPIN + script.replace("\n    ", "\n"))
    stacks = {
        tuple(it["function"].split(".")[-1] for it in sample.frames if it["kind"] == "python")
        for sample in Sampled("p.h5").samples
        if "spin" in sample.functions
    }
    assert stacks == {("<module>", "__init__", "spin")}


def test_the_wrappers_of_allocators_are_not_native_time(python):
    script = """
    with sp.session(output="p.h5", sample=250, memory=True, verbose=False):
        spin(0.2)
    """
    python.run(SPIN + script.replace("\n    ", "\n"))
    spinning = [sample for sample in Sampled("p.h5").samples if "spin" in sample.functions]
    assert {sample.functions[-1] for sample in spinning} == {"spin"}
    assert not any(sample.row["native_ns"] for sample in spinning)


@pytest.mark.timing
def test_pauses_tasks_and_later_sessions(python):
    script = """
    import asyncio
    def paused(): spin(0.1)
    async def task():
        with sp.region("in task"):
            await asyncio.sleep(0)
            spin(0.1)
    for name, sample in (("first.h5", True), ("plain.h5", False), ("p.h5", 200)):
        with sp.session(output=name, sample=sample, track_async=True, verbose=False):
            sp.ProfileManager.pause()
            paused()
            sp.ProfileManager.resume()
            asyncio.run(task())
    with raises(TypeError, "sample must be True, False or a number of hertz"):
        sp.setup(sample="fast")
    with raises(ValueError, "up to 10000"):
        sp.setup(sample=20000)
    """
    python.run(SPIN + script.replace("\n    ", "\n"))
    assert Sampled("plain.h5").samples == []
    for file in ("first.h5", "p.h5"):
        spinning = [sample for sample in Sampled(file).samples if "spin" in sample.functions]
        assert seconds(spinning) == pytest.approx(0.1, abs=0.04)
        assert {(s.path[-1], s.lane["kind"]) for s in spinning} == {("in task", "task")}


@pytest.mark.parametrize(("flag", "hz"), [("--sample", "100"), ("--sample=200", "200")])
def test_run_finds_a_hot_line_outside_any_region(flag, hz):
    Path("[red]a.py").write_text(f"import sys, time\nprint(sys.argv[1:]){SPIN}spin(0.4)")
    done = run("scope-profiler", "run", flag, "-o", "p.h5", "[red]a.py", "--sample=3")
    assert done.stdout.startswith("['--sample=3']\n")
    assert Sampled("p.h5").metadata["option_sample"] == hz
    (finding,) = json.loads(command("inspect", "p.h5", "--json"))["findings"]
    assert finding["kind"] == "hot_code"
    assert finding["message"].startswith("[red]a.py:6 in spin takes ")
    text = command("inspect", "p.h5")
    assert "\n[red]a.py:6 " in text
    assert "outside any region\n" in text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Grid<double>::sum(int)", "Grid<double>::sum(int)"),
        ("void std::sort<ARGUMENT >(ARGUMENT)", "void std::sort<>()"),
        ("bool Less<ARGUMENT >::operator()<int>(int) const", "bool Less<>::operator()<>() const"),
        ("(anonymous namespace)::operator<<(ARGUMENT)", "(anonymous namespace)::operator<<()"),
        ("cut<ARGUMENT, short<", "cut<"),
        ("a" * 99 + "z", "..." + "a" * 56 + "z"),
    ],
)
def test_long_names_are_shortened(sp, name, expected):
    brief = importlib.import_module("scope_profiler.base.words").brief
    assert (
        brief(name.replace("ARGUMENT", "std::vector<std::pair<int, long>, Allocator<int> >"))
        == expected
    )


@pytest.mark.timing
def test_ranks_share_their_stacks_and_an_imbalance_gets_its_line(build, sp):
    program = build("sampling/programs/uneven.c", compiler="mpicc", instrumented=False)
    summary = run(*mpirun(3), "scope-launch", "--sample=200", program, timeout=120).stderr
    profile = Sampled()
    assert profile.attrs["writer"] == "collective"
    stacks = [
        {s.row["stack"] for s in profile.at("uneven.c", "even") if s.row["rank"] == rank}
        for rank in range(3)
    ]
    assert set.intersection(*stacks)
    document = json.loads(run("scope-profiler", "inspect", "profiling_data.h5", "--json").stdout)
    hottest, line = document["samples"]["lines"][0], line_of("uneven.c", "uneven")
    assert (hottest["line"], hottest["max_rank"]) == (line, 1)
    assert re.search(rf"on rank .*\n  uneven.c:{line} \w+( +[\d.]+ m?s){{2}} +1 ", summary)
    assert (hottest["min_time"], hottest["max_time"]) == (0, pytest.approx(0.9, abs=0.2))
    kinds = [f["kind"] for f in document["findings"] if f["values"].get("line") == line]
    assert kinds == ["hot_code"] or (kinds and "hot_code" not in kinds)

    # On a busy machine the times may blame a second rank, which the samples must clear.
    results = sp.read_h5("profiling_data.h5")
    from scope_profiler.analysis import Finding
    from scope_profiler.measurements.samples import refine_findings

    for ranks, is_blamed in (([1], True), ([1, 2], True), ([0], False)):
        finding = Finding("imbalance", ROOT, ranks, 0.5, "", [], "")
        found = refine_findings(results.view, [finding])[0]
        sentence = rf"extra time is at uneven.c:{line} in main: .* on rank 1, none on the others"
        assert bool(re.search(sentence, " ".join(found.evidence))) == is_blamed


def test_sampling_that_native_code_starts_goes_on_after_a_checkpoint(python):
    script = """
    import ctypes
    sp.setup(output="p.h5")
    assert ctypes.CDLL("libscope_profiler.so.0").sp_start_sampling(200) == 0
    sp.ProfileManager.finalize(verbose=False)
    spin(0.2)
    sp.ProfileManager.finalize(verbose=False)
    """
    python.run(SPIN + script.replace("\n    ", "\n"))
    assert any("spin" in sample.functions for sample in Sampled("p.h5").samples)
