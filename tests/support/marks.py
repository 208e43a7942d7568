"""Gives tests the marks that follow from their fixtures, and from the list of the quick tier.

A test that needs a mark which does not follow, and lacks it, fails: see harness.require_mark().
"""

import os

import pytest

from support import harness
from support.pythons import OWN_VERSION

_BY_FIXTURE = {
    "binding_cluster": "slurm",
    "browser": "browser",
    "cluster": "slurm",
    "gpu_cluster": "slurm",
}


def quick_files():
    lines = (harness.SOURCE / "tests/quick.txt").read_text().splitlines()
    return {harness.SOURCE / line for line in lines if not line.startswith("#")}


def _marks_of(item):
    return {mark.name for mark in item.iter_markers()}


def _needs_another_python(item):
    return "each_python" in item.fixturenames and item.callspec.params["each_python"] != OWN_VERSION


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    quick = quick_files()
    for item in items:
        for fixture in _BY_FIXTURE.keys() & item.fixturenames:
            item.add_marker(_BY_FIXTURE[fixture])
        if "slurm" in _marks_of(item):
            item.add_marker("root")
        is_costly = _marks_of(item) & {"root", "browser", "alone"} or _needs_another_python(item)
        if item.path in quick and not is_costly:
            item.add_marker("quick")


@pytest.hookimpl(tryfirst=True)  # before the fixtures
def pytest_runtest_setup(item):
    harness.current_marks = _marks_of(item)
    if "root" in harness.current_marks and os.geteuid() != 0:
        pytest.fail("this test needs root; -m 'not root' leaves such tests out", pytrace=False)
