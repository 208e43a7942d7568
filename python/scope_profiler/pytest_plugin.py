"""`pytest --scope-profile`: a region for each test, in a run that the tests cannot disturb."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any

import pytest

from . import _core
from .base.no_extension import cause
from .base.terminal import printable
from .export.functions import write_profile
from .recording.manager import ProfileManager
from .results.files import load, merge_results
from .results.profile import ProfilingResults

_FOLDER = "scope_profiler_folder"
_SLOWEST = 5
_TROUBLE = (OSError, ImportError)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("scope-profiler").addoption
    add("--scope-profile", action="store_true", help="record each test as a region")
    add(
        "--scope-profile-out",
        default="pytest-profile.h5",
        metavar="FILE",
        help="the profile (default: %(default)s)",
    )
    add(
        "--scope-profile-phases",
        choices=("call", "all"),
        default="call",
        help="the test alone, or its setup and teardown too (default: %(default)s)",
    )
    add("--scope-profile-config", metavar="FILE", help="take settings from this TOML file")


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("scope_profile") or config.getoption("collectonly"):
        return
    output = os.path.abspath(config.getoption("scope_profile_out"))
    worker: dict[str, str] | None = getattr(config, "workerinput", None)
    if not _core.CAN_RECORD:
        config.pluginmanager.register(_Summary(f"nothing was recorded: {cause()}"))
    elif worker:
        part = os.path.join(worker[_FOLDER], f"{worker['workerid']}.h5")
        config.pluginmanager.register(_Recorder(config, part, worker["workerid"]))
    elif config.getoption("dist", "no") != "no":
        config.pluginmanager.register(_Gatherer(config, output))
    else:
        config.pluginmanager.register(_Recorder(config, output))


class _Summary:
    """What goes wrong with the profile is told here, and leaves pytest's status as it is."""

    def __init__(self, *lines: str) -> None:
        self._lines = list(lines)

    def _describe(self, results: ProfilingResults, output: str) -> None:
        try:
            tests = [(it.total_duration, it.name) for it in results.get_regions("pytest::")]
            slowest = sorted((test for test in tests if test[0] is not None), reverse=True)
            self._lines += [f"{seconds:9.3f} s  {name}" for seconds, name in slowest[:_SLOWEST]]
        except _TROUBLE as error:
            self._lines.append(f"the slowest tests are not listed: {error}")
        self._lines.append(f"wrote {output}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("scope-profiler")
        for line in self._lines:
            terminalreporter.line(printable(line))


def _start(manager: ProfileManager, config: pytest.Config, output: str | None) -> None:
    try:
        manager.setup(output=output, config_path=config.getoption("scope_profile_config"))
    except (OSError, TypeError, ValueError, ImportError) as error:
        raise pytest.UsageError(f"--scope-profile: {error}") from None


class _Recorder(_Summary):
    """In the process that runs the tests."""

    def __init__(self, config: pytest.Config, output: str, worker: str = "") -> None:
        super().__init__()
        self._output = output
        self._records_all = config.getoption("scope_profile_phases") == "all"
        self._worker = worker
        self._manager = ProfileManager()
        _start(self._manager, config, output)

    def _time(self, item: pytest.Item, phase: str) -> Iterator[None]:
        if phase == "call" or self._records_all:
            with self._manager.region(f"pytest::{item.nodeid}::{phase}"):
                yield
        else:
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Iterator[None]:
        yield from self._time(item, "setup")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        yield from self._time(item, "call")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Iterator[None]:
        yield from self._time(item, "teardown")

    @pytest.hookimpl(tryfirst=True)  # before a worker says that it has finished
    def pytest_sessionfinish(self) -> None:
        try:
            results = self._manager.finalize(verbose=False, return_results=not self._worker)
            if results is not None and results.is_root:
                self._describe(results, self._output)
        except _TROUBLE as error:
            self._lines.append(str(error))
        self._manager.reset()


class _Gatherer(_Summary):
    """In the controller of pytest-xdist: joins the workers' profiles, also those that crashed."""

    def __init__(self, config: pytest.Config, output: str) -> None:
        if config.getoption("dist") == "each":
            raise pytest.UsageError("--scope-profile needs each test to run once: not --dist each")
        super().__init__()
        self._output = output
        # A wrong setting or folder is reported once, and before the tests.
        trial = ProfileManager()
        _start(trial, config, output)
        trial.reset()
        self._folder = tempfile.mkdtemp(prefix=".scope-profiler-", dir=os.path.dirname(output))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_FOLDER] = self._folder

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        try:
            names = sorted({name.removesuffix(".journal") for name in os.listdir(self._folder)})
            if parts := [load(os.path.join(self._folder, name)) for name in names]:
                results = merge_results(*parts)
                write_profile(results, self._output)
                self._describe(results, self._output)
            shutil.rmtree(self._folder)
        except _TROUBLE as error:
            self._lines.append(f"the workers' profiles in {self._folder} were not joined: {error}")
