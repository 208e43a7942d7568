"""The package's files depend on each other in one direction. Imports in functions count too."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest

from support.harness import SOURCE

PACKAGE = "scope_profiler"
# A folder or a module of the top level may use those before it. "" is the package itself.
LAYERS = ["base", "format", "model", "measurements", "results", "analysis", "views", "render"]
LAYERS += ["export", "recording", "_pickling", "plotting_scripts", "testing", "benchmark", "doctor"]
LAYERS += ["cli", "mcp_server", "ipython_magics", "pytest_plugin", "_pytest_entry", "compat"]
LAYERS += ["_core", "", "__main__"]


def imported(file, package, modules):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else base for name in names)


def import_graph(folder):
    """`_core` is the C extension, whatever the file that stands in for it imports."""
    files = {
        ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): file
        for file in folder.glob(f"{PACKAGE}/**/*.py")
    }
    known = files.keys() - {f"{PACKAGE}._core"}
    return {
        name: known & {*imported(file, ".".join(file.relative_to(folder).parts[:-1]), files)}
        for name, file in files.items()
    }


@pytest.fixture(scope="module")
def graph():
    return import_graph(SOURCE / "python")


def test_no_files_import_each_other_in_a_circle(graph):
    assert f"{PACKAGE}.format.tables" in graph[f"{PACKAGE}.results.profile"]
    graphlib.TopologicalSorter(graph).prepare()


def test_a_circle_through_a_function_and_a_type_would_be_found(tmp_path):
    (folder := tmp_path / PACKAGE).mkdir()
    (folder / "a.py").write_text("def f():\n    from . import b")
    (folder / "b.py").write_text("if TYPE_CHECKING:\n    from .a import f")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(tmp_path)).prepare()


def layer(module):
    return f"{module}.".split(".")[1]


def test_no_folder_uses_a_later_one(graph):
    assert {*map(layer, graph)} <= {*LAYERS}
    wrong = {
        (module.removeprefix(f"{PACKAGE}."), layer(other))
        for module, others in graph.items()
        for other in others
        if LAYERS.index(layer(other)) > LAYERS.index(layer(module))
    }
    assert wrong == set()


def test_the_top_level_has_few_modules():
    assert len([*(SOURCE / "python" / PACKAGE).glob("*.py")]) <= 12
