"""A program that runs alone runs in every mode, and wherever its profile cannot be written."""

import json
from pathlib import Path

import pytest

from support.harness import PREFIX, run
from support.profile import ROOT, Profile

PROGRAM = """\
import scope_profiler as sp
manager = sp.ProfileManager
with sp.region("outer"), sp.metadata(step=1), sp.region_factory("made")(side=2):
    manager.pause()
    with sp.region("paused"):
        pass
    manager.resume()
    with manager.sample_every(2) as step, step(0), sp.tracing(False), sp.region("sampled"):
        pass
with sp.session(output=None, verbose=False, aggregation_mode=True), sp.metadata(step=2):
    manager.pause()
print("done")
"""


@pytest.mark.parametrize(
    "command",
    [
        "scope-launch -q -o p.h5 python",
        "scope-launch -q -o p.h5 --aggregation-mode python",
        "python -m scope_profiler run -q -o p.h5 --aggregation-mode",
        "python script.py",
    ],
)
def test_no_recording_call_raises(python, command):
    Path("program.py").write_text(PROGRAM)
    Path("script.py").write_text(
        "import sys, scope_profiler as sp; sp.profile_script(sys.argv[1], output='p.h5')"
    )
    words = [python.program if word == "python" else word for word in command.split()]
    assert run(*words, "program.py", env={"PYTHONPATH": python.package_folder}).stdout == "done\n"
    calls = Profile("p.h5").check().region_calls()
    calls.pop(ROOT, None)
    assert calls == {"outer": 1, "made": 1, "sampled": 1}


def behind(mount):
    """Runs a command with that file system on the folder `disk`."""
    Path("disk").mkdir()
    return ["unshare", "-m", "sh", "-c", f'mount -t tmpfs {mount} none disk && exec "$@"', "-"]


UNWRITABLE = pytest.mark.parametrize("mount", ["-o ro", "-o nr_inodes=1"])


@UNWRITABLE
@pytest.mark.root
def test_a_session_without_a_place_still_gives_results(python, mount):
    script = """
        for _ in range(2):
            with sp.session(output="disk/p.h5", verbose=False, return_results=True) as session:
                with sp.region("a"):
                    pass
            print(session.results["a"].num_calls)
    """
    done = python.run(script, under=behind(mount))
    (warning,) = done.stderr.splitlines()
    assert done.stdout == "1\n1\n" and "no profile will be written: cannot write" in warning


@UNWRITABLE
@pytest.mark.parametrize("output", ["'disk/p.json'", "None"])
@pytest.mark.root
def test_a_run_without_any_place_records_nothing(python, mount, output):
    script = f"""
        run = sp.setup(output={output}, auto_finalize=True)
        with sp.region("a"):
            print(run.is_active, sp.is_active(), len(run.finalize()))
    """
    done = python.run(script, under=behind(mount), env={"TMPDIR": Path("disk").absolute()})
    assert done.stdout == "False False 0\n" and len(done.stderr.splitlines()) == 1


@UNWRITABLE
@pytest.mark.root
def test_sp_init_without_a_place_succeeds(mount):
    Path("c.c").write_text("""
        #include <scope_profiler.h>
        int main(void) {
            if (sp_init("disk/p", 0) != SP_OK) return 1;
            int region = sp_region("c");
            sp_begin(region), sp_end(region), sp_flush(), sp_reset(), sp_finalize();
            return sp_init("c.c/p", 0) == SP_ERR_IO ? 0 : 2;
        }
    """)
    library = f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lscope_profiler"
    run("cc", f"-I{PREFIX}/include", "c.c", *library)
    lacking, mistake = run(*behind(mount), "./a.out").stderr.splitlines()
    assert "no profile will be written" in lacking and "Not a directory" in mistake


def test_json_replaces_neither_another_file_nor_the_earlier_checkpoint(python, sp):
    Path("result.json").write_text('{"energy": 1}')
    script = """
        for output in "result.json", "p.json.gz":
            sp.setup(output=output)
            for name in "ab"[: 1 + (output != "result.json")]:
                with sp.region(name):
                    pass
                sp.finalize(verbose=False)
    """
    assert "result.json is no profile" in python.run(script).stderr
    assert json.loads(Path("result.json").read_text()) == {"energy": 1}
    for file, name in ("result.1.json", "a"), ("p.1.json.gz", "a"), ("p.json.gz", "b"):
        assert list(sp.load(file).region_names) == [name]


def test_minimal_metadata_leaves_out_the_working_folder(python):
    python.run("""
        for detail in "minimal", "full":
            with sp.session(output=f"{detail}.h5", verbose=False, metadata_detail=detail):
                pass
    """)
    assert bytes(Path.cwd()) in Path("full.h5").read_bytes()
    assert bytes(Path.cwd()) not in Path("minimal.h5").read_bytes()
