"""Any section is shown by every renderer, and text fits a terminal without losing anything."""

import io
import json
import random
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, installed, run
from support.reports import ODD_NAMES, Page, solver

# It joins the list before any front end is imported, as a new folder's line would.
WITH_A_NEW_MEASUREMENT = """
import json, sys, types
import scope_profiler as sp
from scope_profiler import measurements
from scope_profiler.model.blocks import Column, Section, Table

def sections(view, detail):
    rows = [{"name": name, "lost_bytes": 2048 * len(view.ranks), "wait_seconds": None}
            for name in view.regions.names[: detail.top]]
    columns = [Column("region", "name", "region"), Column("lost", "lost_bytes", "B"),
               Column("wait", "wait_seconds", "s")]
    yield Section("drips", "Drips", [Table("Drips", columns, rows)])

drips = types.ModuleType("drips")
drips.sections = sections
measurements.MEASUREMENTS += (drips,)

from scope_profiler.cli import main
from scope_profiler.mcp_server.tools import inspect_profile
for name, words in {"text": [], "json": ["--json", "--sections", "drips"]}.items():
    with open(name, "w") as sys.stdout:
        main(["inspect", "job.h5", "-i", "precond", "-r", "1-2", *words])
with open("mcp", "w") as sys.stdout:
    print(json.dumps(inspect_profile("job.h5", ["precond"], ranks=[1, 2])))
sys.stdout = sys.__stdout__
sp.create_html_report("job.h5", include="precond", ranks=[1, 2], include_charts=False)
print(sp.load("job.h5")._repr_html_())
"""


def test_the_section_of_a_new_measurement_is_in_every_front_end():
    solver().write()
    notebook = run(PYTHON, "-c", WITH_A_NEW_MEASUREMENT, env={"PYTHONPATH": PYTHON_PACKAGE}).stdout
    assert "precond 4.00 KiB -" in " ".join(Path("text").read_text().split())
    rows = [{"name": "precond", "lost_bytes": 4096, "wait_seconds": None}]
    for document in "json", "mcp":
        assert json.loads(Path(document).read_text())["drips"] == {"Drips": rows}
    assert Page().row("drips", "precond") == ["4.00 KiB", "\N{EN DASH}"]
    assert "Drips" in notebook and "8.00 KiB" in notebook


@pytest.fixture
def model(sp):
    names = {**vars(installed("scope_profiler.model.blocks"))}
    return SimpleNamespace(**names | vars(installed("scope_profiler.model.text")))


@pytest.mark.parametrize("seed", range(20))
def test_a_table_fits_any_terminal_and_keeps_every_number_and_letter(model, seed):
    draw = random.Random(seed)
    width, count = draw.randint(40, 120), draw.randint(1, 14)
    names = ["".join(draw.choices("xy温", k=draw.randint(1, 150))) for _ in range(3)]
    rows = [[name, *(draw.randrange(10**5, 10**9) for _ in range(count))] for name in names]
    columns = [model.Column("a", 0), *(model.Column("n", at + 1, "count") for at in range(count))]
    text = model.as_text([model.Section("", "", [model.Table("", columns, rows)])], width)
    assert max(map(model.text_width, text.splitlines())) <= width
    assert all(f"{number:,}" in text.split() for row in rows for number in row[1:])
    parts = len(text.split("\n\n"))
    assert "".join(letter for letter in text if letter in "xy温") == "".join(names) * parts


def test_a_long_title_is_wrapped_and_stays_bold_up_to_its_remark(model):
    table = model.Table("温" * 30, [model.Column("a", str)], ["b"], "so far")
    lines = model.as_text([model.Section("", "", [table])], 40, is_styled=True).splitlines()
    assert lines[:2] == [f"\x1b[1m{'温' * 20}\x1b[0m", f"\x1b[1m{'温' * 10}\x1b[0m so far"]


def test_a_pipe_gets_whole_lines_and_no_control_codes(model):
    names = [*ODD_NAMES, "x" * 500, "\x1b[2J"]
    table = model.Table("\x1b", [model.Column("\n", str)], names, "\x07")
    model.print_sections([model.Section("", "", [table, model.Note("\x1b")])], out := io.StringIO())
    lines = out.getvalue().splitlines()
    assert lines[:2] == ["\\x1b \\x07", "\\n"] and lines[3:] == [*names[:-1], "\\x1b[2J", "\\x1b"]


def test_a_summary_needs_only_the_packages_that_read_and_only_ascii(sp, monkeypatch):
    for package in "rich", "jinja2", "pandas":
        monkeypatch.setitem(sys.modules, package, None)
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    sp.load(solver().write()).print_summary(stream=stream, columns="region,total")
    assert b"-----" in stream.buffer.getvalue() and b"700 ms" in stream.buffer.getvalue()
