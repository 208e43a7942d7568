"""Real profiles with a flipped bit, or cut short. Each is read, or refused in one line."""

import gzip
import importlib
import random
import struct
from pathlib import Path

import pytest

from support.commands import command
from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run

COMMANDS = [
    ["inspect", "--full", "FILE"],
    ["diff", "good.h5", "FILE", "-m", "p95"],
    ["check", "FILE", "good.h5"],
    ["report", "FILE", "--no-charts"],
    ["export", "chrome-trace", "FILE", "-o", "out"],
    ["export", "csv", "FILE", "-o", "out"],
    ["export", "plot-data", "FILE", "-o", "out"],
    ["line-profile", "FILE"],
    ["watch", "FILE"],
]


@pytest.fixture(scope="module")
def profile(play_mpi, tmp_path_factory):
    file = tmp_path_factory.mktemp("sound") / "good.h5"
    script = ["mpi:init", "calls:50:work", "mpi:barrier", "mpi:finalize"]
    run(*mpirun(2), "scope-launch", "-q", "-g", "OS", "--compress", "-o", file, play_mpi, *script)
    return file.read_bytes()


@pytest.fixture
def sound(profile):
    Path("good.h5").write_bytes(profile)
    return profile


def attempt(words, file, status):
    return command(*(file if word == "FILE" else word for word in words), status=status)


def is_one_line_naming(file, errors):
    return errors.count("\n") == 1 and file in errors


@pytest.mark.parametrize("file", ["bad.h5", "bad.json", "bad.json.gz"])
def test_random_damage(sound, file):
    if file != "bad.h5":
        sound = Path(command("export", "json", "good.h5", "-o", ".").strip()).read_bytes()
        sound = gzip.compress(sound) if file.endswith(".gz") else sound
    generator, refused = random.Random(13), 0
    places = [at for at, byte in enumerate(sound) if byte]
    for turn in range(42):
        content, at = bytearray(sound), generator.choice(places)
        content[at] ^= 1 << generator.randrange(8)
        Path(file).write_bytes(content[:at] if turn % 6 == 0 else content)
        shown = attempt(COMMANDS[turn % 7], file, (0, 1))
        if "damaged" in shown.errors or "cannot read" in shown.errors:
            assert is_one_line_naming(file, shown.errors), (at, shown.errors)
            refused += 1
    assert refused >= 7


def with_a_wild_string(sound):
    """A string is a length, a heap's address, and an index in that. This one is far outside."""
    content, heap = bytearray(sound), sound.rindex(b"GCOL")
    references = [at for at in range(len(sound)) if sound.startswith(struct.pack("<Q", heap), at)]
    for at in references:
        content[at + 11] |= 0x40
    return content


def with_an_endless_heap(sound):
    """The first object of the heap of strings becomes free space of no size."""
    content, heap = bytearray(sound), sound.rindex(b"GCOL")
    content[heap + 16 : heap + 32] = bytes(16)
    return content


def test_a_file_that_would_crash_hdf5_is_refused_by_everything(sound):
    Path("bad.h5").write_bytes(with_a_wild_string(sound))
    for words in COMMANDS:
        assert is_one_line_naming("bad.h5", attempt(words, "bad.h5", 1).errors)
    assert is_one_line_naming("bad.h5", command("history").errors)
    shown = command("inspect", "bad.h5", "good.h5", "--json", status=1)
    assert [it["file_path"] for it in shown.json["files"]] == ["good.h5"]
    tools = importlib.import_module("scope_profiler.mcp_server.tools")
    with pytest.raises(tools.ToolError, match=r"bad\.h5 is damaged"):
        tools.inspect_profile("bad.h5")


@pytest.mark.parametrize("damage", [with_a_wild_string, with_an_endless_heap])
def test_a_program_gets_an_exception(sound, damage):
    Path("bad.h5").write_bytes(damage(sound))
    program = "import scope_profiler as sp; sp.load('bad.h5')"
    done = run(PYTHON, "-c", program, env={"PYTHONPATH": PYTHON_PACKAGE}, status=1)
    assert "CorruptProfileError: bad.h5 is damaged" in done.stderr


def test_a_profile_loads_while_another_thread_is_inside_h5py(sound):
    program = """if True:
        import os, threading, h5py, scope_profiler as sp
        sp.load("good.h5")
        inside, forked = threading.Event(), threading.Event()
        os.register_at_fork(after_in_parent=forked.set)
        def linger(name):
            inside.set()
            return forked.wait(0.3)  # any answer ends the visit
        threading.Thread(target=h5py.File("good.h5").visit, args=[linger]).start()
        inside.wait()
        assert sp.load("good.h5")["work"].num_calls == 100
    """
    run(PYTHON, "-c", program, env={"PYTHONPATH": PYTHON_PACKAGE})


def test_a_value_of_the_wrong_kind_gives_no_traceback(sound):
    text = Path(command("export", "json", "good.h5", "-o", ".").strip()).read_text()
    Path("bad.json").write_text(text.replace('"event_cost_ns": ', '"event_cost_ns": "x", "y": '))
    for words in (COMMANDS[0], COMMANDS[3]):
        assert is_one_line_naming("bad.json", attempt(words, "bad.json", 1).errors)
