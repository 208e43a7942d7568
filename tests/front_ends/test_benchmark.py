import importlib
import json
import random
import signal
import statistics
from pathlib import Path

import pytest

from support.commands import command
from support.harness import PYTHON, environment, mpirun, run, started, wait_until
from support.namesake import release_folder, using
from support.processes import announced, survivors

APP = "import sys, time, scope_profiler as sp\nwith sp.region('work'): time.sleep({})\n"
QUICK = "[benchmark]\nruns = 2\nwarmups = 0\n"


@pytest.fixture
def benchmark_api(sp):
    return importlib.import_module("scope_profiler.benchmark")


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return path


def manifest(*times, passed=True, **config):
    stats = {name: getattr(statistics, name)(times) for name in ("mean", "median", "stdev")}
    return {
        "label": "x",
        "config": config,
        "correctness": {"configured": True, "passed": passed},
        "total_time_seconds": stats | {"count": len(times)},
    }


def test_the_manifest_holds_no_secret():
    words = "command = ['true', '--token']\nargs = ['hush1', 'in.dat', 'API_KEY=hush2']\n"
    write("b.toml", f"{QUICK}{words}[correctness]\ncommand = ['true', '--password=hush3']")
    manifest = command("benchmark", "run", "b.toml", "--json").json
    assert manifest["config"]["args"] == ["***", "in.dat", "API_KEY=***"]
    assert not any(b"hush" in file.read_bytes() for file in Path(".scope-profiler").rglob("*.*"))


def test_two_labels_are_measured_and_compared(sp):
    write("p/check.py", "print('fine')")
    check = f"[correctness]\ncommand = ['{PYTHON}', 'check.py']"
    write("p/b.toml", f"[benchmark]\nscript = 'app.py'\nruns = 2\n{check}")
    write("p/app.py", APP.format(0.3))
    old = command("benchmark", "run", "p/b.toml", "--label", "old", "--json").json
    write("p/app.py", APP.format(0))
    shown = command("benchmark", "run", "p/b.toml")

    assert old["correctness"]["stdout_tail"] == "fine\n"
    assert old["manifest_path"] == str(Path("p/.scope-profiler/b/old/benchmark.json").absolute())
    times = [sp.load(row["path"]).total_time for row in old["profiles"]]
    assert old["total_time_seconds"]["median"] == statistics.median(times)
    assert [row["regions"]["work"] >= 0.3 for row in old["profiles"]] == [True, True]
    assert "The correctness command passed" in shown.lines
    new = "p/.scope-profiler/b/candidate"
    names = sorted(path.name for path in Path(new).iterdir())
    assert names == ["benchmark.json", "run-0.h5", "run-1.h5", "warmup-0.h5"]
    assert command("benchmark", "compare", new, new, status=1).lines[-1].startswith("Reject: ")


def test_a_compiled_program_on_two_ranks(build, sp):
    program = build("support/programs/unmodified.c", instrumented=False)
    launcher = json.dumps(mpirun(2)[:2])
    write("100%j/b.toml", f"{QUICK}command = ['{program}']\nranks = 2\nlauncher = {launcher}")
    profiles = command("benchmark", "run", "100%j/b.toml", "--json").json["profiles"]
    assert [sp.load(row["path"]).num_ranks for row in profiles] == [2, 2]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("command = ['sh', '-c', 'echo off by 3 >&2; exit 4']", "status 4: off by 3"),
        ("command = 'sleep 60'\ntimeout_seconds = 0.1", "was ended after 0.1 s"),
        ("command = './absent'", "cannot run ./absent"),
    ],
)
def test_an_incorrect_run_exits_with_1(check, words):
    write("b.toml", f"{QUICK}command = 'true'\n[correctness]\n{check}")
    assert words in command("benchmark", "run", "b.toml", status=1)
    recorded = json.loads(Path(".scope-profiler/b/candidate/benchmark.json").read_text())
    assert recorded["correctness"]["passed"] is False


def test_a_failed_run_leaves_the_earlier_results():
    def files():
        return {path: path.read_bytes() for path in Path(".scope-profiler/b/candidate").iterdir()}

    command("benchmark", "run", write("b.toml", f"{QUICK}command = 'true'"))
    before = files()
    write("b.toml", f"{QUICK}command = ['sh', '-c', 'mkdir once']")
    errors = command("benchmark", "run", "b.toml", status=1).errors
    assert errors.startswith("scope-profiler: run-1 of b exited with status 1: mkdir")
    assert files() == before


@pytest.mark.parametrize(
    ("candidate", "decision", "reason"),
    [
        (manifest(9.0, 9.1, 8.9), "keep", "10.0% faster, beyond"),
        (manifest(9.0, 9.1, 8.9, passed=False), "reject", "correctness"),
        (manifest(9.0, 9.1, 8.9, threshold_pct=11), "reject", "under the threshold of 11%"),
        (manifest(9.0, 7.0, 11.0), "reject", "within the noise"),
        (manifest(11.0, 11.1, 10.9), "reject", "10.0% slower"),
    ],
)
def test_the_verdict(candidate, decision, reason):
    write("a.json", json.dumps(manifest(10.0, 10.1, 9.9)))
    write("b.json", json.dumps(candidate))
    status = int(decision == "reject")
    verdict = command("benchmark", "compare", "a.json", "b.json", "--json", status=status).json
    assert verdict["decision"] == decision
    assert reason in verdict["reason"]


@pytest.mark.parametrize(("runs", "quantile"), [(2, 4.303), (3, 2.776), (6, 2.228), (31, 2.000)])
def test_the_noise_is_students(benchmark_api, runs, quantile):
    side = manifest(*range(1, runs + 1))
    error = side["total_time_seconds"]["stdev"] * (2 / runs) ** 0.5
    noise = benchmark_api.compare_benchmarks(side, side)["noise_seconds"]
    assert noise == pytest.approx(quantile * error, rel=0.003)


@pytest.mark.parametrize("runs", [2, 5])
def test_noise_alone_is_seldom_kept(benchmark_api, runs):
    dice = random.Random(1)

    def kept(mean):
        sides = (manifest(*(dice.gauss(m, 0.1) for _ in range(runs))) for m in (1, mean))
        return benchmark_api.compare_benchmarks(*sides)["decision"] == "keep"

    assert sum(kept(1) for _ in range(500)) <= 20
    assert runs == 2 or sum(kept(0.7) for _ in range(100)) >= 90


def test_unlike_benchmarks_get_a_note(benchmark_api):
    verdict = benchmark_api.compare_benchmarks(manifest(2, 2, ranks=1), manifest(1, 1, ranks=2))
    assert verdict["notes"] == ["The benchmarks differ in ranks: 1 and 2."]


@pytest.mark.parametrize(
    "text", ["", "[1]", "{}", "{", '{"format": 2}', json.dumps(manifest(0, 0)), "\x89HDF"]
)
def test_what_is_no_manifest(text):
    errors = command("benchmark", "compare", write("a", text), "a", status=1).errors
    assert errors.startswith("scope-profiler: a is not the benchmark.json of a benchmark: ")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("warmup = 1", "the nearest is 'benchmark.warmups'"),
        ("[correctness]\ncmd = 'x'", "the nearest is 'correctness.command'"),
        ("[corectness]\ncommand = 'x'", "the nearest is [correctness]"),
        ("correctness_command = 'a'\n[correctness]\ncommand = 'b'", "set only one"),
        ("correctness_command = 'make && ./check'", "has &&, but no shell"),
        ("runs = 1", "runs must be a whole number of at least 2, not 1"),
        ("runs = '5'", "runs must be a whole number"),
        ("runs = inf", "runs must be a whole number"),
        ("timeout_seconds = nan", "timeout_seconds must be a number above 0"),
        ("threshold_pct = '2%'", "threshold_pct must be a number"),
        ("only_user_code = 'no'", "must be true or false"),
        ("args = [['a']]", "each of args must be text"),
        ("command = 'true'", "either script"),
        ("name = '../up'", "inside output_dir"),
        ("name = '/root'", "inside output_dir"),
        ("runs = ", "line 3"),
        ("", "there is no script or program"),
    ],
)
def test_a_wrong_file_is_explained(line, cause):
    write("b.toml", f"[benchmark]\nscript = 'absent.py'\n{line}\n")
    (error,) = command("benchmark", "run", "b.toml", status=1).errors.splitlines()
    assert cause in error
    assert list(Path().iterdir()) == [Path("b.toml")]


@pytest.mark.parametrize("label", ["..", "../../x", "a/../../..", "{}/elsewhere", "", "link"])
def test_a_label_stays_inside_the_output_folder(tmp_path, label):
    write("b.toml", f"{QUICK}command = 'true'\noutput_dir = 'out'")
    Path("out/b").mkdir(parents=True)
    Path("out/b/link").symlink_to(tmp_path)
    shown = command("benchmark", "run", "b.toml", "--label", label.format(tmp_path), status=1)
    assert "side output_dir" in shown.errors
    assert sorted(path.name for path in Path().iterdir()) == ["b.toml", "out"]


def test_a_file_from_windows(benchmark_api):
    text = "[benchmark]\nscript = 'é.py'\nargs = '-n 3 \"a b\"'\n[tool.other]\nx = 1\n"
    plain = benchmark_api.load_config(write("b.toml", text))
    assert plain.args == ("-n", "3", "a b")
    Path("b.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert benchmark_api.load_config("b.toml") == plain
    Path("b.toml").write_bytes(text.encode("utf-16"))
    with pytest.raises(benchmark_api.BenchmarkError, match="not UTF-8"):
        benchmark_api.load_config("b.toml")


def test_a_name_that_the_locale_lacks():
    Path("b.toml").write_bytes(f"{QUICK}command = 'true'\nname = '温度'".encode())
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    done = run("scope-profiler", "benchmark", "run", "b.toml", env=ascii_only, status=1)
    assert done.stderr.startswith("scope-profiler: this locale cannot spell")


def test_an_interrupt_ends_the_run():
    write("b.toml", f"{QUICK}command = ['sh', '-c', 'touch $$.pid; exec sleep 100']")
    # Tests that a shell runs in the background inherit an ignored SIGINT.
    with started(
        "env", "--default-signal=INT", "scope-profiler", "benchmark", "run", "b.toml"
    ) as process:
        wait_until(announced, 60)
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60), process.returncode) == (("", ""), 130)
    assert survivors(expected=1) == []
    assert not list(Path(".scope-profiler/b/candidate").iterdir())


def test_manifests_pass_between_the_two_packages(benchmark_api):
    write("app.py", APP.format(0))
    write("b.toml", f"{QUICK}script = 'app.py'\n[correctness]\ncommand = ['true']")
    ours = benchmark_api.run_benchmark(benchmark_api.load_config("b.toml"), "ours")
    script = f"""if True:
        import json, scope_profiler.benchmark as b
        its = b.run_benchmark(b.load_config("b.toml"), "its")
        print(json.dumps([its, b.compare_benchmarks(its, {ours["manifest_path"]!r})]))"""
    its, its_verdict = json.loads(run(PYTHON, "-c", script, env=using(release_folder())).stdout)

    assert its.keys() == ours.keys()
    assert its["config"].items() <= json.loads(json.dumps(ours["config"])).items()
    assert its["correctness"].items() <= ours["correctness"].items()
    verdict = benchmark_api.compare_benchmarks(its["manifest_path"], ours)
    assert its_verdict.keys() <= verdict.keys()
    for key in "speedup", "relative_change_pct", "faster_beyond_threshold":
        assert verdict[key] == pytest.approx(its_verdict[key])
