"""--memory and memory=True, on Python programs."""

from pathlib import Path

import h5py
import pytest

from support.commands import command
from support.harness import PYTHON, run
from support.memory import MIB, marked_lines

LAUNCH = ("scope-launch", "-q", "--memory", "-o", "p.h5")
OBJECTS = """
    small = [None] * 100_000
    for i in range(len(small)):
        small[i] = bytes(400 - sys.getsizeof(b""))  # @small
    large = bytes(30 << 20)  # @large
    bytes(20 << 20)  # @dropped
"""


def lines_of(sp, profile="p.h5"):
    return marked_lines(sp.load(profile).memory, Path("app.py"))


def check_small_objects(line):
    """They are sampled at random. Counted again with their arenas, they would be 40 MB more."""
    assert line.max("unfreed") == pytest.approx(40e6, rel=0.15)
    assert line.max("allocated") < 56e6  # the line's temporary objects are 10 MB


def check_objects(sp):
    lines = lines_of(sp)
    check_small_objects(lines["small"])
    assert lines["large"].max("allocated") == pytest.approx(30 * MIB, rel=0.02)
    assert lines["large"].max("unfreed") == pytest.approx(30 * MIB, rel=0.02)
    assert lines["dropped"].max("unfreed") < MIB


def test_objects_count_once_and_show_although_the_exit_frees_them(sp, each_python):
    each_python.run(OBJECTS, under=LAUNCH)
    check_objects(sp)
    assert not sp.load("p.h5").notes


def test_a_session_needs_no_preload(sp, each_python):
    body = OBJECTS.replace("\n    ", "\n        ")
    each_python.run(f'    with sp.session(output="p.h5", memory=True, verbose=False):{body}')
    check_objects(sp)
    (note,) = sp.load("p.h5").notes
    assert "scope-launch --memory" in note


@pytest.mark.parametrize("allocator", ["malloc", "pymalloc"])
def test_pythonmalloc(sp, python, allocator):
    python.run(OBJECTS, under=LAUNCH, env={"PYTHONMALLOC": allocator})
    check_small_objects(lines_of(sp)["small"])


def test_a_session_sees_numpy_though_it_is_imported_later(sp, python):
    python.run("""
        with sp.session(output="p.h5", memory=True, verbose=False):
            import numpy as np
            with sp.region("arrays"):
                kept = np.empty(4 << 20)  # @kept
                np.zeros(2 << 20)  # @dropped
    """)
    lines = lines_of(sp)
    assert lines["kept"].max("unfreed") == pytest.approx(32 * MIB, rel=0.02)
    assert lines["kept"].regions[-1] == "arrays"
    assert lines["dropped"].max("peak") == pytest.approx(16 * MIB, rel=0.02)
    assert lines["dropped"].max("unfreed") < MIB
    assert sp.load("p.h5").memory.leaks() == []


def test_a_pause_stops_samples_but_not_frees(sp, python):
    python.run("""
        with sp.session(output="p.h5", memory=True, verbose=False):
            early = bytes(10 << 20)  # @early
            sp.ProfileManager.pause()
            unseen = bytes(10 << 20)  # @unseen
            del early
            sp.ProfileManager.resume()
            late = bytes(10 << 20)  # @late
    """)
    held = {mark: line.max("unfreed") // MIB for mark, line in lines_of(sp).items()}
    assert held == {"early": 0, "late": 10}


def test_the_launcher_and_each_session_keep_their_own_accounts(sp, python):
    script = """
        with sp.session(output="a.h5", verbose=False):
            first = bytes(10 << 20)  # @first
        with sp.session(output="b.h5", verbose=False):
            del first
            second = bytes(20 << 20)  # @second
    """
    python.run(script, under=LAUNCH)
    held = {
        name: {mark: line.max("unfreed") // MIB for mark, line in lines_of(sp, name).items()}
        for name in ("a.h5", "b.h5", "p.h5")
    }
    both = {"first": 0, "second": 20}
    assert held == {"a.h5": {"first": 10}, "b.h5": {"second": 20}, "p.h5": both}


def test_checkpoints_in_memory_are_combined(python):
    python.run("""
        sp.setup(output=None, memory=True)
        for _ in range(2):
            bytes(10 << 20)
            results = sp.finalize(verbose=False, return_results=True)
        line = results.memory.lines(sort="allocated")[0]
        assert (line.max("allocated") >> 20, line.max("peak") >> 20) == (20, 10), line
    """)


def test_run_preloads_and_leaves_the_environment_alone(sp):
    Path("app.py").write_text(
        "import os, sys\n"
        "kept = bytes(30 << 20)  # @kept\n"
        "print(os.environ.get('LD_PRELOAD'), sys.argv[1:])\n"
    )
    done = run("scope-profiler", "run", "--memory", "-o", "p.h5", "app.py", "--memory")
    assert done.stdout == "None ['--memory']\n"
    assert "of it by app.py:2;" in done.stderr
    assert lines_of(sp)["kept"].max("unfreed") // MIB == 30
    assert not sp.load("p.h5").notes


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Three ranks, of which the last holds far more. They do not use MPI."""
    folder = tmp_path_factory.mktemp("uneven")
    (folder / "[red]table.py").write_text("def load(size):\n    return bytes(size)  # [bold]\n")
    (folder / "app.py").write_text(
        "import importlib, os\n"
        "rank = int(os.environ['OMPI_COMM_WORLD_RANK'])\n"
        "table = importlib.import_module('[red]table').load((300 if rank == 2 else 20) << 20)\n"
        "cold = bytes(1 << 20)\n"
    )
    run("mpirun", "--oversubscribe", "-n", "3", *LAUNCH, PYTHON, "-S", "app.py", cwd=folder)
    return folder / "p.h5"


def test_a_rank_that_holds_far_more_is_a_finding(uneven):
    findings = command("inspect", "--json", uneven).json["findings"]
    (finding,) = (f for f in findings if f["kind"].startswith("memory"))
    assert (finding["kind"], finding["ranks"]) == ("memory_imbalance", [2])
    assert finding["evidence"][0].startswith("300 MiB, against 20.0 MiB on the rest, from [red]")
    assert "return bytes(size)  # [bold]" in command("inspect", uneven, "--sections", "memory")


def test_filters_and_threshold(sp, uneven):
    memory = sp.load(uneven).memory

    def names(chosen, threshold):
        return [line.name for line in chosen.lines(threshold=threshold)]

    assert names(memory, 4) == ["[red]table.py:2"]
    assert names(memory.select(ranks=[0]), 4) == ["[red]table.py:2", "app.py:4"]
    assert names(memory.select(exclude_files="table.py"), 4) == ["app.py:3"]
    assert names(memory.select(files="nowhere"), 0) == []
    (line,) = memory.lines(1)
    assert {rank: size // MIB for rank, size in line.per_rank("peak").items()} == {
        0: 20,
        1: 20,
        2: 300,
    }
    with pytest.raises(ValueError, match="one of allocated"):
        memory.lines(sort="size")


def test_stacks_add_up_to_each_rank(sp, uneven):
    memory = sp.load(uneven).memory
    for rank, process in memory.by_rank.items():
        stacks = list(memory.select(ranks=rank).stacks())
        assert sum(stack.at_peak for stack in stacks) == process.peak
        assert sum(stack.unfreed for stack in stacks) == process.unfreed
    largest = max(stacks, key=lambda stack: stack.peak)
    assert [frame.place for frame in largest.frames if frame.own] == ["app.py:3", "[red]table.py:2"]


def test_json_keeps_it_and_damage_is_named(sp, uneven):
    results = sp.load(uneven)
    sp.write_profile(results, "p.json")
    assert sp.load("p.json").memory.lines() == results.memory.lines()
    Path("p.h5").write_bytes(uneven.read_bytes())
    with h5py.File("p.h5", "r+") as h5:
        rows = h5["memory"][()]
        rows["stack"][0] = 1 << 30
        h5["memory"][:] = rows
    with pytest.raises(
        sp.CorruptProfileError, match="/memory refers to a stack that does not exist"
    ):
        sp.load("p.h5").memory.lines()
