"""Regions, line profiles and the report show the text that ran, or none and a note."""

from pathlib import Path

import h5py
import pytest

from support.harness import PYTHON, installed, run
from support.pythons import with_profilers

MODULE = """import scope_profiler as sp
@sp.profile("work")
def work():
    return sum(range(100))
"""
EDITS = {
    "shifted": "'# new\\n' + text",
    "other operator": "text.replace('sum(', '-sum(')",
    "appended": "text + '# new\\n'",
}
SCRIPT = """import pathlib, scope_profiler as sp
{before}
with sp.session(file_path="p.h5", use_line_profiler=True, capture_region_source=True):
    import module
    module.work()
    {during}
    module.work()
"""


def profile(python, before="", during=""):
    Path("module.py").write_text(MODULE)
    Path("app.py").write_text(SCRIPT.format(before=before, during=during))
    run(python.program, "app.py", env=with_profilers(python))
    results = installed("scope_profiler").load("p.h5")
    with h5py.File("p.h5") as h5:
        lines = {row["line"]: row["text"].decode() for row in h5["source_lines"][()]}
    return results["work"].source_text or "", lines[4], str(results.notes)


def editing(edit):
    return f"file = pathlib.Path('module.py'); text = file.read_text(); file.write_text({edit})"


def test_an_edit_after_the_first_call_changes_nothing(python):
    source, line, notes = profile(python, during=editing(EDITS["shifted"]))
    assert source.strip() == MODULE.partition("\n")[2].strip()
    assert line == "    return sum(range(100))"
    assert "changed" not in notes


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_between_the_import_and_the_run(python, edit):
    source, line, notes = profile(python, before="import module; " + editing(EDITS[edit]))
    is_harmless = edit == "appended"
    assert line == ("    return sum(range(100))" if is_harmless else "")
    assert bool(source) == is_harmless
    assert ("module.py has changed" in notes) != is_harmless


def test_a_module_that_is_written_during_the_run_has_its_text(each_python):
    _, line, notes = profile(each_python, before=editing("text.replace('100', '200')"))
    assert line == "    return sum(range(200))"
    assert "changed" not in notes


def test_line_profilers_own_table_shows_no_text_of_an_edited_file(python):
    script = """
        with sp.session(file_path="p.h5", use_line_profiler=True, verbose=False):
            import module
            module.work()
            region = sp.ProfileManager.get_region("work")
            region.print_stats()
            with open("module.py", "w") as file:
                file.write("never_ran()\\n" * 9)
            region.print_stats()
    """
    Path("module.py").write_text(MODULE)
    printed = python.run(script, env=with_profilers(python)).stdout
    assert printed.count("return sum") == 1
    assert "never_ran" not in printed
    assert "module.py (changed since it ran)" in printed


def test_the_report_decodes_context_and_shows_none_of_a_later_version():
    loop = "while time.thread_time() < 0.1: sum(range(999))\n"
    Path("app.py").write_text(f"# coding: latin-1\nimport time  # Größe\n{loop}", "latin-1")
    run("scope-launch", "--sample", "-o", "p.h5", PYTHON, "-S", "app.py")
    run("scope-profiler", "report", "p.h5", "-o", "first.html")
    assert "Größe" in Path("first.html").read_text()
    Path("app.py").write_text(f"# neverran\nimport time\n{loop}")
    run("scope-profiler", "report", "p.h5", "-o", "second.html")
    assert "neverran" not in Path("second.html").read_text()
    assert "999" in Path("second.html").read_text()
