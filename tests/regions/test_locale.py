"""A program whose locale has a decimal comma, and in which "I" is not the capital of "i"."""

import re
from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.profile import ROOT, Profile

PROGRAM = """
import locale, time
locale.setlocale(locale.LC_ALL, "tr_TR")
from mpi4py import MPI
import scope_profiler as sp
with sp.session(output="p.h5"), sp.region("work"):
    time.sleep(0.0123)
assert locale.format_string("%.1f", 0.5) == "0,5"
"""


@pytest.fixture(scope="module")
def turkish(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    run("localedef", "-i", "tr_TR", "-f", "ISO-8859-9", folder / "tr_TR")
    return {"LOCPATH": folder, "PYTHONPATH": PYTHON_PACKAGE}


def test_options_groups_and_the_summary(turkish):
    Path("g.txt").write_text("eventset\nio read_bytes\nmetrics\nHalf [x] 0.5+0*IO*TIME\n")
    options = {"MAX_SIZE": "1.5MIB", "CLOCK": "MONOTONIC", "LIKWID_ACCESS": "DIRECT"}
    options |= {"GROUP": "g.txt"}
    env = turkish | {f"SCOPE_PROFILER_{name}": value for name, value in options.items()}
    summary = run(*mpirun(2), PYTHON, "-c", PROGRAM, env=env).stderr
    profile = Profile("p.h5")
    assert profile.attrs["writer"] == "collective"
    assert profile.metadata["option_max_size"] == str(3 << 19)
    assert profile.metadata["option_clock"] == "monotonic"
    assert profile.values("metric", 0, (ROOT, "work")) == {"Half [x]": 0.5}
    assert re.search(r"\d\.\d", summary) and not re.search(r"\d,\d", summary)


def test_the_names_of_papis_events(turkish, pmu):
    env = turkish | pmu.software_environment() | {"SCOPE_PROFILER_EVENTS": "perf::minor-faults"}
    run(PYTHON, "-c", PROGRAM, env=env)
    assert "perf::minor-faults" in Profile("p.h5").values("counter", 0, (ROOT, "work"))


def test_the_counters_of_likwid(turkish, pmu):
    """A fixed counter belongs to a CPU, and not to the socket."""
    events = "RETIRED_INSTRUCTIONS:PMC0,ACTUAL_CPU_CLOCK:fixc1"
    run(PYTHON, "-c", PROGRAM, env=turkish | pmu.environment(SCOPE_PROFILER_EVENTS=events))
    names = Profile("p.h5").tables["counter_names"]
    assert [row["scope"] for row in names if row["backend"] == "likwid"] == ["rank", "rank"]
