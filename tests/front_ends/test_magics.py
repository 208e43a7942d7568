"""The magics in real kernels and in a terminal IPython, and the tutorial."""

import html.parser
import json
import re
import shutil
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from support.harness import BUILD, PYTHON, PYTHON_PACKAGE, SOURCE, environment, run

TUTORIAL = SOURCE / "examples/tutorial.ipynb"
NAME = "</td><script>alert(1)</script> $x_1$ [red] 温度"
PRELUDE = """\
%load_ext scope_profiler.ipython_magics
import asyncio, time, scope_profiler as sp

def plain():
    return 1

@sp.profile
def marked():
    return plain()

def calls(name=""):
    results = get_ipython().run_line_magic("scope_last", f"-o {name}")
    return {region.name: region.num_calls for region in results if "session" not in region.name}
"""


def variables(folder):
    """For a kernel that keeps its settings in `folder`."""
    version = "{}.{}".format(*sys.version_info)
    return {
        "PYTHONPATH": f"{PYTHON_PACKAGE}:{BUILD / 'profilers' / version}",
        "IPYTHONDIR": folder,
        "OMPI_MCA_rmaps_base_oversubscribe": 1,
    }


def squeezed(text):
    return [" ".join(line.split()) for line in re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()]


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.rows, self._is_in_cell = set(), [], False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._is_in_cell = True

    def handle_endtag(self, tag):
        self._is_in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self._is_in_cell:
            self.rows[-1][-1] += data


class Answer:
    def __init__(self, outputs):
        shown = [it["data"] for it in outputs if it["output_type"] == "display_data"]
        values = [it["data"] for it in outputs if it["output_type"] == "execute_result"]
        self.text = "\n".join(data["text/plain"] for data in shown)
        self.lines = squeezed(self.text)
        self.page = Page("".join(data.get("text/html", "") for data in shown + values))
        self.pictures = sum("image/png" in data for data in shown)
        self.value = values[0]["text/plain"] if values else None
        self.printed = "".join(it["text"] for it in outputs if it["output_type"] == "stream")
        self.traceback = squeezed("\n".join(t for it in outputs for t in it.get("traceback", ())))

    def row(self, first):
        return next(row for row in self.page.rows if row[0].strip() == first)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    manager, client = start_new_kernel(120, env=environment(variables(folder)), cwd=folder)
    try:
        client.execute_interactive(PRELUDE, timeout=120)
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture
def cell(kernel, tmp_path):
    """Runs a cell. It is interrupted when it prints `waiting`."""
    manager, client = kernel

    def execute(source, error=None):
        outputs = []

        def keep(message):
            outputs.append({"output_type": message["msg_type"], **message["content"]})
            if message["content"].get("text", "").startswith("waiting"):
                manager.interrupt_kernel()

        options = {"timeout": 120, "output_hook": keep, "stop_on_error": False}
        reply = client.execute_interactive(source, **options)["content"]
        answer = Answer(outputs)
        assert reply.get("ename") == error, (answer.traceback, answer.printed)
        answer.number = reply["execution_count"]
        return answer

    execute(f"%cd -q {tmp_path}\n%scope_reset\nsp.reset()")
    return execute


def test_a_cell_runs_as_it_does_without_the_magic(cell):
    answer = cell("%%scope first\nkept = [marked() for _ in range(3)]\n%who list\nsum(kept)")
    assert (answer.value, answer.printed.split()) == ("3", ["kept"])
    assert [row[:2] for row in answer.page.rows[1:]] == [["first", "1"], ["  marked", "3"]]
    assert cell("kept, [name for name in dir() if 'scope' in name]").value == "([1, 1, 1], [])"
    for body in "'温'; 1;  # hidden", "# nothing", "x = 1":
        quiet = cell(f"%%scope -q\n{body}")
        assert (quiet.value, quiet.text) == (None, "")


def test_names_stay_text(cell):
    answer = cell(f"%%scope '{NAME}'\nwith sp.region('a\\x1b[2J'): pass")
    assert [row[0] for row in answer.page.rows[1:]] == [NAME, "  a\\x1b[2J"]
    assert answer.page.tags <= {"div", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert answer.lines[0].startswith(NAME)
    assert cell("%scope_last -o").row(NAME)[1] == "1"


def test_a_failing_cell_keeps_its_profile_and_its_own_traceback(cell):
    answer = cell("%%scope\n\nbefore = marked()\n1 / 0\nmarked()", "ZeroDivisionError")
    assert answer.lines[0].startswith("cell (failed)")
    places = [line for line in answer.traceback if re.match("Cell|File", line)]
    assert [place.replace("In [", "In[") for place in places] == [
        f"Cell In[{answer.number}], line 4"
    ]
    assert "----> 4 1 / 0" in answer.traceback
    assert cell("before, calls()").value == "(1, {'cell': 1, 'marked': 1})"


def test_an_interrupted_cell_keeps_its_profile(cell):
    body = "with sp.region('nap'):\n  print('waiting', flush=True)\n  while 1: time.sleep(0.05)"
    answer = cell(f"%%scope_recursive\n{body}", "KeyboardInterrupt")
    assert answer.lines[0].startswith("cell (interrupted)")
    assert answer.row("nap")[1] == "1"


def test_a_syntax_error_is_shown_alone_and_records_nothing(cell):
    answer = cell("%%scope\nmarked()\nx = = 1", "SyntaxError")
    (place,) = [line for line in answer.traceback if re.match("Cell|File", line)]
    assert place.endswith("line 3")
    assert "no run yet" in cell("%scope_last", "UsageError").printed


@pytest.mark.parametrize("magic", ["scope", "scope_line", "scope_recursive", "scope_sample"])
def test_a_cell_can_await(cell, magic):
    source = f"""%%{magic} -q
async def fetch():
    with sp.region("fetch"):
        await asyncio.sleep(0.001)
    return 2
sum(await asyncio.gather(fetch(), fetch()))"""
    answer = cell(source)
    assert (answer.value, answer.printed) == ("4", "")
    assert cell("calls()['fetch']").value == "2"


def test_the_users_own_run_goes_on(cell):
    cell("sp.setup(output=None); marked()")
    cell("%%scope_line -q -Q\nmarked()")
    own = "marked(); own = sp.finalize(verbose=False, return_results=True)\n"
    assert cell(own + "own['marked'].num_calls, calls()['marked']").value == "(3, 1)"
    cell("%%scope -q\nwith sp.session(output=None, verbose=False): marked()\nmarked()")
    assert cell("calls()['marked']").value == "2"


def test_lines_of_the_cell_and_of_functions(cell):
    answer = cell("%%scope_line\nfor _ in range(3):\n    marked()")
    hits = {row[-1].strip(): row[1] for row in answer.page.rows}
    assert [hits[line] for line in ("marked()", "return plain()", "return 1")] == ["3"] * 3
    assert f"Lines of the cell (In[{answer.number}]), in cell" in answer.lines
    headers = {flag: cell(f"%%scope_line {flag}\nplain()").page.rows for flag in ("-q", "-Q")}
    assert headers["-q"][0][0] == "line"
    assert [row[0] for row in headers["-Q"]] == ["call path", "cell"]


def test_tracing_totals_and_repeats(cell):
    cell("import json")
    cell("%%scope_recursive -q\nplain(); json.dumps(1)")
    assert cell("calls()").value == "{'cell': 1, '__main__.plain': 1}"
    assert cell("%%scope_recursive --all\njson.dumps(1)").row("json.dumps")[1] == "1"
    assert cell("%%scope_agg --include mar\nmarked(); marked()").page.rows[1][:2] == ["marked", "2"]
    assert "timeline" in cell("%scope_df --events", "UsageError").printed
    assert cell("%scope_timeit {marked(), -1}").row("timeit")[1] == "7"
    assert cell("%scope_timeit -q -n 2 marked()\ncalls()").value == "{'timeit': 2, 'marked': 2}"


def test_samples_have_the_source_of_cells_also_in_an_exported_profile(cell, sp):
    spin = "    while time.thread_time() < end: sum(range(9999))"
    earlier = cell(f"def spin():\n    end = time.thread_time() + 0.3\n{spin}").number
    answer = cell("%%scope_sample\nheld = bytearray(40 << 20)\nspin()")
    assert answer.row(f"In[{earlier}]:3")[1] == spin.strip()
    assert [f"In[{answer.number}]:2", "held = bytearray(40 << 20)"] in [
        row[:2] for row in answer.page.rows if "40.0 MiB" in row
    ]
    cell("del held\n%scope_export kept.h5")
    assert spin in [spot.frame.text for spot in sp.load("kept.h5").samples.lines()]


def test_comparing(cell):
    cell("%%scope a -q\nmarked()")
    cell("%%scope b -q\nmarked(); marked()")
    cell("%%scope b -q\nfor _ in range(6): marked()")
    for names, counts in ("", ["2", "6"]), ("a", ["1", "6"]), ("b a", ["6", "1"]):
        answer = cell(f"%scope_compare {names} --metric calls")
        assert answer.row("marked")[1:3] == counts
        assert not {"new", "gone"} & {row[-1] for row in answer.page.rows}
    assert cell("%scope_reset b\ncalls()").value == "{'a': 1, 'marked': 1}"


def test_tables_and_exports(cell, sp):
    cell("%%scope -q\nmarked(); marked()")
    assert cell("table = %scope_df --events --include m\\w+\nlen(table)").value == "2"
    cell("%scope_export 'a b.prof' --exclude cell\n%scope_export a.json")
    functions = {name for *_, name in sp.load_prof("a b_rank0.prof").stats}
    assert "scope_profiler.session > marked" in functions
    assert "speedscope" in json.loads(Path("a.json").read_text())["$schema"]


def test_a_killed_job_is_loaded_from_its_journals(cell):
    shutil.copytree(
        SOURCE / "tests/formats/1/killed.h5.journal", "killed.h5.journal", symlinks=True
    )
    answer = cell("%scope_load killed.h5.journal/")
    assert answer.lines[0] == "killed"
    assert answer.lines[1].startswith("1. Dead ranks")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("%scope_last b", "there is no run 'b'; there are: 'cell'"),
        ("%scope_reset b", "there is no run 'b'"),
        ("%scope_compare", "needs two runs"),
        ("%scope_compare cell cell --metric speed", "'speed'"),
        ("%scope_load absent.h5", "absent.h5: No such file"),
        ("%scope_load /dev/null", "is not a file"),
        ("%scope_export /dev/null/a.prof", "/dev/null"),
        ("%scope_export a.h5 --include m", "holds the whole run"),
        ("%scope_timeit -n 0 plain()", "a whole number from 1"),
        ("%scope_timeit -q", "needs a statement"),
        ("%scope_timeit await asyncio.sleep(0)", "cannot await"),
        ("%%scope --include (\n1 / 0", "no regular expression"),
        ("%%scope 'open\n1 / 0", "No closing quotation"),
        ("%%scope_sample --hz 999999999\n1 / 0", "sample"),
    ],
)
def test_a_mistake_gets_one_line(cell, source, cause):
    cell("%%scope -q\nmarked()")
    (line,) = cell(source, "UsageError").printed.splitlines()
    assert cause in line


def test_a_terminal_gets_text(tmp_path):
    Path("cells.py").write_text(
        f"for cell in {PRELUDE!r}, '%%scope\\nawait asyncio.sleep(0)\\nmarked()':\n"
        "    get_ipython().run_cell(cell)\n"
    )
    lines = squeezed(run(PYTHON, "-m", "IPython", "cells.py", env=variables(tmp_path)).stdout)
    assert "call path calls time call share" in lines
    assert any(line.startswith("marked 1 ") for line in lines)


def test_the_tutorial(tmp_path):
    notebook = nbformat.read(TUTORIAL, 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    nbclient.NotebookClient(notebook, timeout=300).execute(env=environment(variables(tmp_path)))
    answers = {cell.source.splitlines()[0]: Answer(cell.outputs) for cell in cells}
    assert not [out for cell in cells for out in cell.outputs if out.get("name") == "stderr"]
    assert answers["%%scope loop"].row("diffuse")[1] == "20"
    assert answers["%%scope arrays -p"].pictures == 1
    assert answers["%scope_compare loop arrays"].row("diffuse")[-1] in ("better", "worse")
    assert ["diffuse", "120"] in [row[:2] for row in answers["%scope_load heat.h5"].page.rows]
    assert Path("heat.html").stat().st_size > 0
