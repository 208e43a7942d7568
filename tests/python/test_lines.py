"""Line profiling through line_profiler, and memory profiling through Memray."""

import json
import textwrap
from pathlib import Path

import pytest

from support.harness import mpirun, run
from support.profile import Profile
from support.pythons import with_profilers

WORK = """
def total(count):
    result = 0
    for index in range(count):
        result += index
    if count < 0:
        print("[bold]never\\x1b")
    return result
"""


def total_hits(calls, passes):
    return {
        "result = 0": calls,
        "for index in range(count):": passes + calls,
        "result += index": passes,
        "if count < 0:": calls,
        "return result": calls,
    }


def hits(results, rank=0):
    """By region and function, and then by the text of the line."""
    found = {}
    for record in results.line_profile[rank]:
        source = dict(enumerate(record["source"].split("\n"), record["source_first_lineno"]))
        texts = [source[number].strip() for number in record["line_numbers"]]
        key = record["region"], record["function"].rpartition(".")[2]
        found[key] = dict(zip(texts, record["hits"], strict=True))
    return found


def lines(python, body, settings="", **options):
    session = f'with sp.session(output="p.h5", verbose=False, use_line_profiler=True, {settings}):'
    script = f"{WORK}\n{session}\n" + textwrap.indent(textwrap.dedent(body), "    ")
    done = python.run(script, env=with_profilers(python), **options)
    assert done.stderr == ""
    return done


def test_decorators_blocks_and_listed_functions(each_python, sp):
    done = lines(
        each_python,
        """
        @sp.profile("slow")
        def wait():
            time.sleep(0.05)
            return 1
        @sp.profile
        def steps():
            yield 1
            yield 2
        def block():
            before = 1
            with sp.region("block"):
                inside = 2
            after = 3
        wait(); list(steps()); block(); block()
        with sp.region("listed", functions=[total]):
            total(5)
        total(7)
        with sp.region("top"):
            for _ in range(2):
                value = 1
        (timings,) = sp.region("listed").get_stats().timings.values()
        assert [row[1] for row in timings] == [1, 6, 5, 1, 1]
        sp.region("slow").print_stats()
        with raises(RuntimeError, "use_line_profiler=True"):
            sp.region("unused").get_stats()
        assert sys.gettrace() is None and "LINE_PROFILER_CORE" not in os.environ
        """,
    )
    assert "time.sleep(0.05)" in done.stdout
    Path("app.py").unlink()
    results = sp.read_h5("p.h5")
    assert hits(results) == {
        ("slow", "wait"): {"time.sleep(0.05)": 1, "return 1": 1},
        ("steps", "steps"): {"yield 1": 1, "yield 2": 1},
        ("block", "block"): {"inside = 2": 2},
        ("listed", "total"): total_hits(1, 5),
        ("top", "<module>"): {"for _ in range(2):": 3, "value = 1": 2},
    }
    records = {record["region"]: record for record in results.line_profile[0]}
    slow = records["slow"]
    assert 0.05 <= slow["times"][0] * slow["unit"] <= results["slow"].total_duration
    assert slow["filename"].endswith("app.py")
    assert records["listed"]["source"] == WORK.strip()


def test_with_threads_aggregation_and_tracing(each_python, sp):
    body = """
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        timed = sp.profile(total)
        def worker(count):
            for _ in range(20): timed(count)
        with sp.tracing(include="__main__.*"), ThreadPoolExecutor(4) as pool:
            list(pool.map(worker, [100] * 4))
    """
    lines(each_python, body, "aggregation_mode=True, track_threads=True")
    assert hits(sp.read_h5("p.h5")) == {("total", "total"): total_hits(80, 8000)}
    assert Profile("p.h5").calls()["__main__.worker", "total"] == 80


def test_only_recorded_calls_count_and_forked_workers_add(python, sp):
    body = """
        timed = sp.profile(total, tags=["kept"])
        timed(1)
        sp.ProfileManager.pause(); timed(1000); sp.ProfileManager.resume()
        with sp.region("unselected"):
            timed(2)
        if not (child := os.fork()):
            timed(4); timed(8)
            os._exit(0)
        os.waitpid(child, 0)
    """
    lines(python, body, "region_tags=['kept']")
    assert hits(sp.read_h5("p.h5")) == {("total", "total"): total_hits(4, 15)}


def test_checkpoints(python, sp):
    script = """
        timed = sp.profile(total)
        for output in (None, "p.h5"):
            sp.setup(output=output, use_line_profiler=True)
            timed(3)
            sp.finalize(verbose=False)
            timed(4)
            results = sp.finalize(False, True, verbose_line_profiler=bool(output))
            print(results.line_profile[0][0]["hits"][2])
    """
    done = python.run(WORK + textwrap.dedent(script), env=with_profilers(python))
    assert done.stdout.startswith("7\n") and done.stdout.count("result += index") == 1
    results = sp.read_h5("p.h5")
    assert hits(results) == {("total", "total"): total_hits(1, 4)}
    assert results.line_profile[0][0]["source"] == WORK.strip()


def test_lines_survive_a_kill(python, sp):
    lines(python, "sp.profile(total)(5)\nos.kill(os.getpid(), 9)", status=-9)
    assert hits(sp.read_h5("p.h5")) == {("total", "total"): total_hits(1, 5)}


def test_ranks_share_one_file_which_the_command_shows(python, sp):
    body = """
        from mpi4py import MPI
        sp.profile("sum\\x1b[31m")(total)(10 + MPI.COMM_WORLD.rank)
        with sp.region("other"):
            value = 1
    """
    lines(python, body, under=[*mpirun(3), "scope-launch", "-q", "-o", "job.h5"])
    assert Profile("p.h5").attrs["writer"] == "collective"
    for file in ("p.h5", "job.h5"):
        for rank in range(3):
            found = hits(sp.read_h5(file), rank)
            assert found["sum\x1b[31m", "total"] == total_hits(1, 10 + rank)

    def show(*options, status=0):
        done = run("scope-profiler", "line-profile", "p.h5", *options, status=status)
        return done.stdout + done.stderr

    first = show()
    assert "Rank 0, region sum\\x1b[31m: total" in first and "Rank 1" not in first
    assert '"[bold]never' in first and "\x1b" not in first and "value = 1" in first
    chosen = show("--rank", "1-2", "--function", "tot")
    rows = [line.split() for line in chosen.splitlines() if "result += index" in line]
    assert [row[1] for row in rows] == ["11", "12"] and "value = 1" not in chosen
    assert show("--region", "the") == show("-e", "sum") == show("-i", "oth") != first
    assert "the profile has ranks 0-2" in show("-r", "7", status=1)
    assert "the ranks that have lines are 0-2" in show("--function", "absent", status=1)
    assert "no regular expression" in show("--function", "(", status=2)


def test_a_profile_without_lines(python, sp):
    python.profile("pass")
    assert sp.read_h5("p.h5").line_profile == {}
    assert "--line-profile" in run("scope-profiler", "line-profile", "p.h5", status=1).stderr


@pytest.mark.parametrize("package", ["line_profiler", "memray"])
def test_a_missing_package_is_named_with_its_install_line(python, package):
    python.run(f"""
        sys.modules["{package}"] = None
        with raises(ImportError, sys.executable + " -m pip install {package}"):
            sp.setup(use_{package}=True)
        assert not sp.is_active()
    """)


READ_CAPTURE = """
import json, memray, sys
reader = memray.FileReader(sys.argv[1])
large = [record for record in reader.get_allocation_records() if 5e6 <= record.size < 7e6]
stacks = [[frame[0] for frame in record.stack_trace()[:2]] for record in large]
sizes = [record.size // 1_000_000 for record in large]
print(json.dumps([sizes, stacks, reader.metadata.has_native_traces]))
"""

ALLOCATE = """
import threading
def allocate(megabytes): return bytearray(megabytes * 1_000_000)
def work(megabytes): allocate(megabytes)
"""


def capture(python, file):
    return json.loads(
        run(python.program, "-c", READ_CAPTURE, file, env=with_profilers(python)).stdout
    )


def test_memray_with_tracing_threads_and_lines(each_python, sp):
    script = """
        with sp.session(output="job.h5", verbose=False), sp.tracing(only_user_code=True):
            other = sp.ProfileManager()
            modes = {"use_memray": True, "use_line_profiler": True}
            with other.session(output="p.h5", verbose=False, **modes):
                with other.region("lines", functions=[work]):
                    work(5)
                thread = threading.Thread(target=work, args=[6]); thread.start(); thread.join()
            work(5)
    """
    done = each_python.run(ALLOCATE + textwrap.dedent(script), env=with_profilers(each_python))
    assert "scope-profiler" not in done.stderr
    assert capture(each_python, "p.memray.bin") == [[5, 6], [["allocate", "work"]] * 2, False]
    assert Profile("job.h5").check().region_calls()["__main__.allocate"] == 3
    assert hits(sp.read_h5("p.h5"))["lines", "work"]


def test_memray_writes_a_file_for_each_rank(python):
    script = """
        from mpi4py import MPI
        options = sp.MemrayOptions(enabled=True, path="a/m.bin", native_traces=True)
        for _ in range(2):
            with sp.session(memray=options):
                work(5 + MPI.COMM_WORLD.rank)
    """
    under = *mpirun(2), "scope-launch", "-o", "job.h5"
    python.run(ALLOCATE + textwrap.dedent(script), env=with_profilers(python), under=under)
    for rank in range(2):
        found = capture(python, f"a/m.rank{rank}.bin")
        assert found == [[5 + rank], [["allocate", "work"]], True]


def test_a_second_memray_is_a_note(python):
    script = """
        import memray
        with memray.Tracker("own.bin"), sp.session(output="p.h5", verbose=False, use_memray=True):
            pass
    """
    assert "Memray recorded no" in python.run(script, env=with_profilers(python)).stderr
    assert "Memray recorded no" in Profile("p.h5").notes()


def test_the_flags_of_run(each_python, sp):
    Path("app.py").write_text(
        f"import scope_profiler as sp\n{WORK}{ALLOCATE}\nsp.profile(total)(5); work(5)\n"
    )
    flags = "-q", "-o", "p.h5", "--line-profile", "--memory-profile", "--recursive"
    command = each_python.program, "-m", "scope_profiler", "run", *flags, "app.py"
    assert "scope-profiler" not in run(*command, env=with_profilers(each_python)).stderr
    assert hits(sp.read_h5("p.h5")) == {("total", "total"): total_hits(1, 5)}
    assert capture(each_python, "p.memray.bin")[:2] == [[5], [["allocate", "work"]]]
    assert Profile("p.h5").check().region_calls()["__main__.allocate"] == 1
