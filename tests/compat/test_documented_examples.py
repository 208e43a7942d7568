"""The examples with which users of the pure-Python package begin, on every interpreter."""

from pathlib import Path

import pytest

from support.harness import run
from support.profile import Profile

ROOT = "scope_profiler.session"
APP = """\
import time
import scope_profiler as sp

def solve():
    with sp.region("linear_solve", tags=["solver", "expensive"]):
        time.sleep(0.002)

def write_output():
    with sp.region("write_output", tags=["io"]):
        time.sleep(0.001)

def setup_mesh():
    with sp.region("setup_mesh"):
        time.sleep(0.001)

def main():
    setup_mesh()
    for _ in range(3):
        solve()
    write_output()

if __name__ == "__main__":
    main()
"""
EXPLICIT = {"linear_solve": 3, "setup_mesh": 1, "write_output": 1}
TRACED = EXPLICIT | {"app.py": 1, "__main__.<module>": 1, "__main__.solve": 3}
TRACED |= {"__main__.setup_mesh": 1, "__main__.write_output": 1}


def run_app(python, *flags):
    Path("app.py").write_text(APP)
    command = python.program, "-m", "scope_profiler", "run", "-q", *flags, "app.py"
    done = run(*command, env={"PYTHONPATH": python.package_folder})
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.parametrize(
    ("flags", "calls"),
    [
        ("", EXPLICIT),
        ("--tag solver --tag io", {"linear_solve": 3, "write_output": 1}),
        ("--recursive", TRACED | {"__main__.main": 1}),
        ("--recursive --include my_app.solver.* --exclude *logging*", EXPLICIT | {"app.py": 1}),
        ("--recursive --entrypoint main", TRACED | {"main": 1}),
        ("--aggregation-mode", EXPLICIT),
    ],
)
def test_the_flags_choose_the_regions(each_python, flags, calls):
    run_app(each_python, "-o", "profile.h5", *flags.split())
    profile = Profile("profile.h5")
    assert profile.region_calls() == calls
    assert len(profile.events) == (0 if "aggregation" in flags else sum(calls.values()))


def test_no_output_and_a_label(each_python, sp):
    run_app(each_python, "--no-output")
    assert [path.name for path in Path().iterdir()] == ["app.py"]
    run_app(each_python, "--label", "baseline")
    assert sp.read_h5("profiling_data.h5").display_label == "baseline"


def test_the_extension_chooses_the_format(python, sp):
    for name, start in ("p.h5", b"\x89HDF"), ("p.json", b"{"), ("p.json.gz", b"\x1f\x8b"):
        run_app(python, "-o", name)
        assert Path(name).read_bytes().startswith(start)
        assert {region.name: region.num_calls for region in sp.load(name)} == EXPLICIT
    assert {path.name for path in Path().iterdir()} == {"app.py", "p.h5", "p.json", "p.json.gz"}


def test_the_ways_to_start_a_run(each_python):
    done = each_python.run("""
        from scope_profiler import ProfileManager

        with sp.session(output=None, verbose=False):
            with sp.region("linear_solve", tags=["solver", "expensive"]):
                time.sleep(0.002)
        assert os.listdir() == ["app.py"]

        def main():
            with sp.region("step"):
                time.sleep(0.001)

        sp.run(main, output="run.h5", verbose=False)
        sp.session(file_path="decorated.h5", verbose=False)(main)()

        with sp.session(file_path="sampled.h5", verbose=False):
            with ProfileManager.sample_every(10) as profile_step:
                for step in range(100):
                    with profile_step(step):
                        with sp.region("step"):
                            pass

        run = sp.setup(file_path="cancelled.h5", auto_finalize=True)
        main()
        sp.finalize(verbose=False)
        main()
    """)
    assert done.stderr == ""
    assert Profile("run.h5").region_calls() == {ROOT: 1, "step": 1}
    assert Profile("decorated.h5").region_calls() == {ROOT: 1, "step": 1}
    assert Profile("sampled.h5").check().region_calls() == {ROOT: 1, "step": 10}
    assert Profile("cancelled.h5").region_calls() == {"step": 1}


def test_the_quick_example(each_python):
    done = each_python.run("""
        from scope_profiler import ProfileManager

        with ProfileManager.session():
            @ProfileManager.profile("compute")
            def compute():
                return sum(i * i for i in range(100_000))

            compute()
    """)
    assert "compute" in done.stderr
    assert Profile("profiling_data.h5").region_calls() == {ROOT: 1, "compute": 1}
