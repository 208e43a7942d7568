import fcntl
import functools
import shlex

import pytest

from support.harness import BUILD, PREFIX, SOURCE, run

pytest.register_assert_rewrite(
    "support.commands",
    "support.exchange",
    "support.installations",
    "support.messages",
    "support.profile",
    "support.pythons",
    "support.writing",
)
pytest_plugins = [
    "support.cluster",
    "support.gpu",
    "support.export_profiles",
    "support.marks",
    "support.play",
    "support.plotting",
    "support.pmu",
    "support.pythons",
    "support.workload",
    "support.writing",
]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Later, a test that runs alone would keep all workers idle until the longest test is over."""
    items.sort(key=lambda item: not item.get_closest_marker("alone"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Tests run side by side, but for those that are marked `alone`."""
    mode = fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH
    with open(BUILD / "config.h") as turn:
        # Without a queue, the other tests would never all be over at once.
        with open(BUILD / "config.status") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(turn, mode)
        yield


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file under tests/ against the installation, once, and returns the program."""
    assert (PREFIX / "lib/libscope_profiler.so").exists(), f"nothing is installed in {PREFIX}"
    ours = shlex.split(run("pkg-config", "--cflags", "--libs", "scope-profiler").stdout)

    @functools.cache
    def compile_once(source, *flags, compiler="cc", instrumented=True):
        source = SOURCE / "tests" / source
        program = tmp_path_factory.mktemp("bin") / source.stem
        checks = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread"]
        libraries = ours if instrumented else []
        run(compiler, *checks, source, "-o", program, *flags, *libraries, cwd=program.parent)
        return program

    return compile_once
