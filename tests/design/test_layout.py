"""What the C modules use of each other. A module is x.c together with x.h."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

from support.harness import BUILD, SOURCE, run

MAY_USE = {
    "runtime": ("runtime/",),
    "counters": ("runtime/", "counters/"),
    "mpi": ("runtime/", "counters/", "mpi/"),
    "slurm": ("runtime/", "counters/", "slurm/"),
    "python": ("runtime/", "counters/formula", "python/"),
}


def module(path):
    return str(Path(path).with_suffix(""))


def inclusions():
    for folder in MAY_USE:
        for file in (SOURCE / folder).rglob("*.[ch]"):
            for header in re.findall(r'^#\s*include "(.+/.+)"', file.read_text(), re.MULTILINE):
                yield module(file.relative_to(SOURCE)), module(header)


def objects():
    """The newest of each module, since a build folder keeps those of files that have moved."""
    files = [file for folder in MAY_USE for file in (BUILD / folder).rglob("*.o")]
    newest = {}
    for file in sorted(files, key=lambda file: file.stat().st_mtime):
        folder = str(file.parent.relative_to(BUILD)).removesuffix("/.libs")
        newest[f"{folder}/{file.stem.rpartition('-')[2]}"] = str(file)
    return {file: name for name, file in newest.items() if (SOURCE / f"{name}.c").exists()}


def references():
    """A header may declare what another module defines, which only the symbols show."""
    modules, definers, needs = objects(), {}, []
    listing = run("nm", "--portability", "--print-file-name", "--extern-only", *modules).stdout
    for file, symbol, kind in re.findall(r"^(.*): (sp_\w+) (\w)", listing, re.MULTILINE):
        if kind in "Uw":
            needs.append((modules[file], symbol))
        else:
            definers[symbol] = modules[file]
    return [(user, definers[symbol]) for user, symbol in needs if symbol in definers]


@pytest.fixture(scope="module")
def uses():
    graph = defaultdict(set)
    for user, used in [*inclusions(), *references()]:
        graph[user] |= {used} - {user}
    assert "runtime/record/tasks" in graph["runtime/internal/table"]  # only by symbols
    assert "runtime/base/compiler" in graph["python/extension/cpython"]  # only by an include
    return graph


def test_no_module_depends_on_itself_through_others(uses):
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" uses ".join(reversed(error.args[1])))


def test_each_folder_uses_only_those_below_it(uses):
    pairs = [(user, used) for user in uses for used in uses[user]]
    assert [(a, b) for a, b in pairs if not b.startswith(MAY_USE[a.partition("/")[0]])] == []
