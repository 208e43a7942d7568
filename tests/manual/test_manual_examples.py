"""Runs every fenced block of the README and docs/, as it stands there.

A block's language says how. Only `text`, which is for output, and those of NOT_RUN do not run.
The tutorial's blocks build on each other, so test_tutorial.py runs those.
"""

import contextlib
import glob
import importlib
import itertools
import json
import os
import re
import shlex
from pathlib import Path

import pytest

from support import manual
from support.commands import command
from support.harness import PREFIX, PYTHON, run, started, wait_until
from support.manual import blocks, is_operator, words_of
from support.manual_inputs import HOLD, ManualInputs
from support.modules import VERSION, module_shell
from support.profile import Profile
from support.pythons import with_profilers

# Each block by its page and its start. Our own commands in them are still tried, one by one.
NOT_RUN = {
    "README.md: examples/quickstart.sh": "installs packages; tests/fresh-debian.sh runs it",
    "README.md: tests/run.sh": "is what runs this test",
    "architecture.md: make -C build install": "runs other tests",
    "cluster.md: scope-profiler sbatch hybrid": "needs larger nodes than the tests' cluster has",
    "cluster.md: srun --mpi=pmix -n 4 --scope": "needs the site's plugin; see test_spank.py",
    "counters.md: likwid-perfctr": "needs hardware counters",
    "gpu.md: srun scope-launch --gpu": "needs Nsight Systems",
    "gpu.md: sp_begin_on_stream": "needs nvcc",
    "gpu.md: export SP_TEST_TORCH_PYTHON": "needs a GPU",
    "install.md: python3 -m venv": "builds everything again; see test_packaging.py",
    "install.md: python -m pip install --config": "downloads packages; see test_packaging.py",
    "install.md: ./autogen.sh": "builds everything again; see test_release.py",
    "install.md: spack repo add": "needs Spack",
    "launch.md: mpirun -n 4 apptainer": "needs a container",
    "performance.md: ./setup.sh": "is a long job",
    "recovery.md: srun --overlap": "needs a job on eight nodes",
    "site.md: install -d": "needs root, and writes outside the test's folder",
    "troubleshooting.md: scope-profiler doctor": "is a long job; see test_doctor.py",
}

# What a page's Python leaves to the reader, besides `import scope_profiler as sp`.
GIVEN = {
    "gpu.md": "model, batch = sum, [1, 2]",
    "python.md": "def hot_loop(): ...",
}

# The compiler, the file, what is left to the reader, and the rest of the program.
COMPILED = {
    "c": ("cc", "example.c", "int steps = 3;", "int main(void)\n{{\n{}return 0;\n}}\n"),
    "cpp": ("c++", "example.cpp", "int levels[2];", "{}int main() {{ solve(); }}\n"),
    "fortran": ("gfortran", "example.f90", "", "{}end\n"),
}
OUR_PROGRAM = r"(^|bin/)scope-(launch|merge|profiler)$"
SHELL = ("sh", "console")
OTHERS = ("python", "ipython", "toml", "json", "cmake", "tcl", "groupfile")


def is_run(block):
    return not any(map(block.is_named, NOT_RUN))


def needs_slurm(script):
    return re.search(r"^(\$ )?(srun|sbatch|#SBATCH) ", script, re.MULTILINE)


def each_block(*languages):
    alone = [it for it in blocks(*languages) if is_run(it) and it.page != manual.TUTORIAL]
    cases = [
        pytest.param(it, id=str(it), marks=pytest.mark.slurm if needs_slurm(it.text) else ())
        for it in alone
    ]
    return pytest.mark.parametrize("block", cases)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, build):
    return ManualInputs(tmp_path_factory.mktemp("manual"), build("manual/programs/application.c"))


@pytest.fixture
def env(inputs, python, monkeypatch):
    """That of a user who has loaded the module, on a machine with few cores."""
    monkeypatch.setenv("PATH", f"{inputs.bin}:{PREFIX / 'bin'}:{os.environ['PATH']}")
    monkeypatch.delenv("SCOPE_PROFILER_ARCHIVE", raising=False)
    crowded = {"OMPI_MCA_rmaps_base_oversubscribe": 1, "OMP_NUM_THREADS": 1}
    return with_profilers(python) | crowded | {"FC": "gfortran", "SBATCH_WAIT": 1}


def test_no_block_is_passed_over():
    for name in NOT_RUN:
        assert sum(block.is_named(name) for block in blocks()) == 1, name
    for block in filter(is_run, blocks()):
        assert block.language in (*SHELL, *COMPILED, *OTHERS, "text"), f"{block} needs a language"
        if block.language == "text":
            command = r"^(\$ |(srun|mpirun|import|scope-\w+) [ -~]|%)"
            assert not re.search(command, block.text, re.MULTILINE), f"{block} is not output"
    for page in manual.PAGES:
        assert "```" not in manual.prose(page), f"{page.name} has a block that does not end"


def way_to_run(line):
    words = words_of(line)
    if words[-1] == "&":
        return "background"
    is_plain = words[0] == "scope-profiler" and not any(map(is_operator, words))
    return "here" if is_plain and words[1] != "run" else "shell"


def run_here(line):
    words = []
    for word in words_of(line)[1:]:
        words += (f"'{word}'" not in line and sorted(glob.glob(word))) or [word]
    # Two benchmarks of one program differ by chance, so either verdict will do.
    verdicts = (0, 1) if words[:2] == ["benchmark", "compare"] else 0
    shown = command(*words, status=verdicts)
    assert shown.strip(), f"{line} printed nothing\n{shown.errors}"


def run_in_shell(request, env, lines):
    script = "\n".join(re.sub(r" # .*", "", line) for line in lines)
    runner = request.getfixturevalue("cluster").run if needs_slurm(script) else run
    shell = module_shell(script) if "module " in script else ["bash", "-ec", script]
    done = runner(*shell, env=env | {"SHELLOPTS": "pipefail"}, timeout=180)
    said = done.stderr + "".join(file.read_text() for file in Path().glob("slurm-*.out"))
    jobs = re.findall(r"^sbatch |scope-launch (?!--list)|scope.profiler run ", script, re.MULTILINE)
    assert said.count("scope-profiler: wrote ") >= len(jobs), said


@contextlib.contextmanager
def in_background(env, line):
    """An application goes on until the end of the block."""
    Path(HOLD).touch()
    if ranks := re.search(r"mpirun -n (\d+)", line):
        run("rm", "-rf", *Path().glob("*.journal"))
    with started("bash", "-c", line.rpartition("&")[0], env=env) as process:
        if ranks:
            wait_until(lambda: len(glob.glob("*.journal/*/rank-*/*.journal")) >= int(ranks[1]))
        yield
        Path(HOLD).unlink()
        _, errors = process.communicate(timeout=60)
        assert process.returncode == 0 and "scope-profiler: wrote " in errors, errors


@each_block(*SHELL)
def test_shell(block, request, inputs, env):
    inputs.provide(block.text)
    if block.text.startswith("#SBATCH"):
        Path("job.sbatch").write_text(f"#!/bin/bash\n{block.text}")
        run_in_shell(request, env, ["sbatch job.sbatch"])
        return
    assert block.commands
    with contextlib.ExitStack() as jobs:
        for way, lines in itertools.groupby(block.commands, way_to_run):
            if way == "shell":
                run_in_shell(request, env, lines)
                continue
            for line in lines:
                if way == "here":
                    run_here(line)
                else:
                    jobs.enter_context(in_background(env, line))


def our_commands(block):
    """Without what starts them, such as `srun`, and what follows them, such as `>file`."""
    for words in map(words_of, block.commands if block.language in SHELL else []):
        if words[0] != "spack":
            starts = (i for i, word in enumerate(words) if re.search(OUR_PROGRAM, word))
            for start in itertools.islice(starts, 1):
                rest = itertools.takewhile(lambda word: not is_operator(word), words[start + 1 :])
                yield Path(words[start]).name, list(rest)


_PARTLY_RUN = [block for block in blocks() if not is_run(block) and any(our_commands(block))]


@pytest.mark.parametrize("block", _PARTLY_RUN, ids=str)
def test_our_commands_in_a_block_that_cannot_run(block, inputs, env, sp):
    inputs.provide(block.text)
    parser = importlib.import_module("scope_profiler.cli").build_parser()
    for program, words in our_commands(block):
        if program == "scope-profiler":
            parser.parse_args(words)
        else:
            run(program, *words, env=env)


_PYTHON_PAGE = """
import json, sys, scope_profiler as sp
names = {"sp": sp, "__name__": "__main__"}
for page, line, text in json.loads(sys.argv[1]):
    exec(compile("\\n" * (line - 1) + text, page, "exec"), names)
    print(end="\\0")
"""


@pytest.mark.parametrize("page", sorted({block.page for block in blocks("python")}))
def test_python(page, inputs, env):
    """A page's blocks are one program."""
    parts = [block for block in blocks("python") if block.page == page and is_run(block)]
    inputs.provide("".join(block.text for block in parts))
    for block in blocks("toml"):
        if block.page == page and "[profiling]" in block.text:
            Path("profile.toml").write_text(block.text)
    texts = [("given", 1, GIVEN.get(page, "")), *((page, it.line, it.text) for it in parts)]
    done = run(PYTHON, "-c", _PYTHON_PAGE, json.dumps(texts), env=env, timeout=180)
    for block, output in zip(parts, done.stdout.split("\0")[1:-1], strict=True):
        assert output or "print" not in block.text, f"{block} printed nothing"


_IPYTHON_PAGE = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(user_ns={"solve": sorted, "mesh": [2, 1]})
for cell in sys.argv[1:]:
    shell.run_cell(cell).raise_error()
"""


@pytest.mark.parametrize("page", sorted({block.page for block in blocks("ipython")}))
def test_ipython(page, env):
    cells = [block.text for block in blocks("ipython") if block.page == page and is_run(block)]
    done = run(PYTHON, "-c", _IPYTHON_PAGE, *cells, env=env | {"IPYTHONDIR": Path.cwd()})
    names = re.findall(r"^%%scope (\w+)", "".join(cells), re.MULTILINE)
    assert all(name in done.stdout for name in names)


@each_block(*COMPILED)
def test_compiled(block):
    compiler, file, given, program = COMPILED[block.language]
    lines = [line for line in block.text.splitlines(keepends=True) if line.strip() != "..."]
    includes = [line for line in lines if line.startswith("#include")]
    if not includes and block.language == "c":
        includes = ["#include <scope_profiler.h>\n"]
    body = "".join(line for line in lines if line not in includes)
    Path(file).write_text(f"{''.join(includes)}{given}\n{program.format(body)}")
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "scope-profiler").stdout)
    run(compiler, "-Wall", "-Werror", "-Wno-unused-variable", file, "-o", "example", *flags)
    run("scope-launch", "./example")
    named = re.findall(r'(?:sp_region|SP_PROFILE_SCOPE)\("(\w+)"', block.text)
    assert set(named) <= set(Profile("profiling_data.h5").region_calls())


@each_block("toml")
def test_toml(block, sp):
    Path("example.toml").write_text(block.text)
    if "[benchmark]" in block.text:
        for name in re.findall(r"\w+\.py", block.text):
            Path(name).touch()
        assert importlib.import_module("scope_profiler.benchmark").load_config("example.toml").runs
    else:
        assert "[profiling]" in block.text, "only such a file is given to its page's Python"
        assert any(it.page == block.page and "profile.toml" in it.text for it in blocks("python"))


@each_block("json")
def test_json(block):
    (server,) = json.loads(block.text)["mcpServers"].values()
    assert run(server["command"], "--version").stdout.split() == [server["command"], VERSION]


@each_block("cmake")
def test_cmake(block, inputs):
    inputs.provide(block.text)
    start = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app app.c)\n"
    Path("CMakeLists.txt").write_text(start + block.text)
    run("cmake", "-B", "built", timeout=180)
    run("cmake", "--build", "built", timeout=180)
    run("built/app")


@each_block("tcl")
def test_site_defaults(block):
    module = (PREFIX / "share/modulefiles/scope-profiler" / VERSION).read_text()
    end = "# ==== End of site defaults"
    Path("scope-profiler").mkdir()
    Path("scope-profiler", VERSION).write_text(module.replace(end, block.text + end))
    shown = run(*module_shell("module load scope-profiler; env", modulefiles=Path.cwd())).stdout
    names = re.findall(r"defaults\((\w+)\)", block.text)
    assert names and all(re.search(rf"^SCOPE_PROFILER_{name}=.", shown, re.M) for name in names)


@each_block("groupfile")
def test_group_file(block, inputs, pmu):
    inputs.provide(block.text)
    Path("group.txt").write_text(block.text)
    launch = ["scope-launch", "--counters", "papi", "--group", "./group.txt", "./app"]
    run(*launch, env=pmu.environment())
    metrics = {row["name"] for row in Profile("profiling_data.h5").tables["metric_names"]}
    assert re.search(r"SUMMARY\n(.*)", block.text)[1] in metrics
