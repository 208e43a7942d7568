"""GPU timing from Python, and what reads it. The GPUs are simulated, and torch and cupy are
stand-ins."""

import json
import re
from pathlib import Path

import h5py
import pytest

from support.commands import command
from support.harness import PYTHON, mpirun

GIB = 1 << 30

FRAMEWORK = """
    import {name}
    cuda = {name}.cuda
    with sp.region("before"):
        cuda.set_device(1)
    for milliseconds in (1, 2, 3):
        with sp.region("default"):
            cuda.launch(milliseconds)
    with cuda.new_stream() as stream:
        with sp.region("side"):
            cuda.launch(7)
        cuda.sim.sim_begin_capture(stream, 0)
        with sp.region("side"):
            cuda.launch(100)
        cuda.sim.sim_end_capture(stream)
"""


def gpu_ms(results):
    return {r.name: round(r.gpu_total_duration * 1e3, 6) for r in results if r.has_gpu_timing}


@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize("starter", [("scope-profiler", "run"), ("scope-launch", PYTHON)])
def test_frameworks_are_timed_on_their_current_stream(gpus, sp, name, starter):
    first, second = starter
    words = (first, second, "--gpu") if second == "run" else (first, "--gpu", second)
    gpus.python(FRAMEWORK.format(name=name), *words)
    results = sp.read_h5("profiling_data.h5")
    assert gpu_ms(results) == {"default": 6, "side": 7}
    assert results["default"].gpu_durations.tolist() == [0.001, 0.002, 0.003]
    assert results["side"].gpu_durations_ns.tolist() == [7_000_000, -1]
    assert (results["side"].num_gpu_calls, results["side"].gpu_average_duration) == (1, 0.007)
    assert results["before"].gpu_durations is None and results["before"].gpu_total_duration is None


def test_the_backend_setting_chooses_a_framework(gpus, sp):
    gpus.python("""
        import cupy, torch
        torch.cuda.set_device(0)
        for backend in ("auto", "torch", "cupy"):
            options = sp.ProfilingOptions(gpu=sp.GPUOptions(timing=True, backend=backend))
            with sp.session(options, output=f"{backend}.h5", verbose=False):
                with torch.cuda.new_stream(), cupy.cuda.new_stream(), sp.region("both"):
                    torch.cuda.launch(1)
                    cupy.cuda.launch(2)
                with cupy.cuda.new_stream(), sp.region("cupy"):
                    cupy.cuda.launch(4)
    """)
    assert gpu_ms(sp.read_h5("auto.h5")) == {"both": 1, "cupy": 4}
    assert gpu_ms(sp.read_h5("torch.h5"))["both"] == 1
    assert gpu_ms(sp.read_h5("cupy.h5")) == {"both": 2, "cupy": 4}


def test_a_driver_that_is_loaded_later_is_found_and_none_is_loaded_for_the_program(gpus, sp):
    gpus.python("""
        with sp.session(use_gpu_timing=True, verbose=False):
            with sp.region("host"):
                pass
            assert "libcuda" not in open("/proc/self/maps").read()
            import torch
            torch.cuda.set_device(0)
            with sp.region("device"):
                torch.cuda.launch(3)
    """)
    assert gpu_ms(sp.read_h5("profiling_data.h5")) == {"device": 3}


def test_sync_on_exit_waits_for_the_device_without_the_gil(gpus, sp):
    code = """
        import threading, torch
        from simulation import sim
        torch.cuda.set_device(0)
        with sp.session(gpu_sync_on_exit=True, verbose=False), torch.cuda.new_stream() as stream:
            with sp.region("waits"):
                sim.sim_hold(stream, True)
                torch.cuda.launch(5)
                threading.Timer(0.2, sim.sim_hold, [stream, False]).start()
    """
    gpus.python(code, SIM_ALLOWS_WAITING=1)
    region = sp.read_h5("profiling_data.h5")["waits"]
    assert region.gpu_total_duration == 0.005 and region.total_duration >= 0.2


def test_the_end_of_a_run_gives_up_on_a_device_that_never_finishes(gpus, sp):
    gpus.python("""
        import torch
        from simulation import sim
        torch.cuda.set_device(0)
        sim.sim_hold(None, True)
        with sp.session(use_gpu_timing=True, verbose=False), sp.region("stuck"):
            pass
    """)
    results = sp.read_h5("profiling_data.h5")
    assert gpu_ms(results) == {} and "not yet known" in next(iter(results.notes))


def test_an_object_as_backend(gpus, sp):
    gpus.python("""
        class Backend:
            clock = waits = 0
            def record_event(self):
                with sp.region("inside the back end"):
                    self.clock += 1000
                return self.clock
            def elapsed_time_ns(self, start, end):
                assert start != 3000
                return end - start
        backend = Backend()
        try:
            sp.setup(gpu_timing_backend=backend, gpu_sync_on_exit=True)
        except TypeError as error:
            assert "has no method synchronize()" in str(error)
        assert not sp.is_active()
        with sp.session(use_gpu_timing=True, gpu_timing_backend=backend, verbose=False):
            for _ in range(5000):
                with sp.region("timed"):
                    pass
            try:
                with sp.region("raises"):
                    raise KeyError
            except KeyError:
                pass
    """)
    results = sp.read_h5("profiling_data.h5")
    assert gpu_ms(results) == {"timed": 4.999, "raises": 0.001}
    assert results["timed"].gpu_durations_ns[:3].tolist() == [1000, -1, 1000]


def test_checkpoints_tasks_and_traced_calls(gpus, sp):
    tool = gpus.folder / "injection.so"
    code = """
        import asyncio, torch
        torch.cuda.set_device(0)
        async def task(name):
            with sp.region(name):
                await asyncio.sleep(0)
                torch.cuda.launch(1)
        async def main():
            await asyncio.gather(task("a"), task("b"))
        sp.setup(output=None, use_gpu_timing=True, use_nvtx=True)
        asyncio.run(main())
        with sp.region("across"):
            sp.finalize(verbose=False)
            with sp.region("a"):
                torch.cuda.launch(10)
        sp.write_profile(sp.finalize(verbose=False, return_results=True), "both.h5")
    """
    ranges = gpus.python(code, NVTX_INJECTION64_PATH=tool).stdout.splitlines()
    assert ranges == [
        "start 1 a",
        "start 2 b",
        "end 1",
        "end 2",
        "push across",
        "push a",
        "pop",
        "pop",
    ]
    results = sp.read_h5("both.h5")
    assert gpu_ms(results) == {"a": 11, "b": 2} and len(results.gpu_devices) == 1
    assert results["a"].gpu_durations.tolist() == [0.001, 0.01]
    code = """
        import torch
        def function():
            torch.cuda.launch(2)
        torch.cuda.set_device(0)
        function()
    """
    gpus.python(code, "scope-profiler", "run", "--gpu", "--all")
    assert gpu_ms(sp.read_h5("profiling_data.h5"))["__main__.function"] == 2


@pytest.fixture(scope="module")
def two_ranks(gpus, tmp_path_factory):
    """Rank 1 has twice the kernel time, on a device that is 10 % busy and nearly full."""
    file = tmp_path_factory.mktemp("gpu") / "p.h5"
    gpus.launch("steps", "--gpu", "-o", file, before=mpirun(2))
    with h5py.File(file, "r+") as h5:  # as if it had run for long enough to judge
        h5["gpu_devices"]["readings"] = 10
        h5["metadata"].attrs["wall_time_ns"] = 200_000_000
    return file


def test_results(two_ranks, sp, capsys):
    results = sp.read_h5(two_ranks)
    assert gpu_ms(results) == {"step": 186, "kernel": 180, "copy": 6, "recursion": 6}
    assert results["recursion"].gpu_average_duration == 0.002
    assert [event["gpu_duration"] for event in results["kernel"][1].events()] == [0.02, 0.04, 0.06]
    assert results["kernel"].get_summary()["gpu_total_duration"] == 0.18
    assert "gpu_total_duration" not in results["setup"].get_summary()
    assert [
        (d["rank"], d["utilization"], d["peak_process_bytes"]) for d in results.gpu_devices
    ] == [
        (0, 80, 2 * GIB),
        (1, 10, 15 * GIB),
    ]
    assert set(results.gpu_samples(1)["utilization"]) == {10}
    results.print_summary(include="kernel")
    assert capsys.readouterr().out.splitlines()[4].split()[-4:] == ["180", "ms", "30.0", "ms"]
    only = sp.read_h5_summary(two_ranks, ranks=[1])
    assert only["kernel"].gpu_total_duration == 0.12 and len(only["kernel"].gpu_durations) == 0
    assert [device["rank"] for device in only.gpu_devices] == [1]


def test_json_keeps_everything(two_ranks, sp):
    results = sp.read_h5(two_ranks)
    sp.write_profile(results, "p.json")
    again = sp.load("p.json")
    assert again["kernel"].gpu_durations.tolist() == results["kernel"].gpu_durations.tolist()
    assert again.gpu_devices == results.gpu_devices and gpu_ms(again) == gpu_ms(results)


def test_inspect_and_its_findings(two_ranks):
    document = json.loads(command("inspect", "--json", two_ranks))
    found = {f["kind"]: (f["ranks"], f["region"]) for f in document["findings"]}
    assert {kind: what for kind, what in found.items() if kind.startswith("gpu")} == {
        "gpu_idle": ([1], None),
        "gpu_memory": ([1], None),
        "gpu_imbalance": ([1], "kernel"),
    }
    text = command("inspect", two_ranks, "--sections", "gpu", "--ranks", "1")
    rows = [line.split() for line in text.splitlines()]
    assert next(row for row in rows if row[:1] == ["kernel"])[:4] == ["kernel", "3", "120", "ms"]
    assert " ".join(rows[-1]) == "Simulated GPU B 1 1 10% 15.0 GiB 15.5 GiB 16.0 GiB"


def test_ranks_that_all_take_device_0_are_a_finding_and_diff_has_gpu_time(gpus, sp, two_ranks):
    from scope_profiler.analysis import diagnose

    gpus.launch("overlap", "--gpu", "--aggregation-mode", before=mpirun(2))
    findings = diagnose(sp.read_h5("p.h5")).findings
    assert [(f.kind, f.ranks) for f in findings if "gpu" in f.kind] == [("gpu_shared", [0, 1])]
    gpus.launch("steps", "--gpu", "--aggregation-mode")
    for metric, cells in (("gpu_total", "60.0 ms 180 ms"), ("gpu_avg", "20.0 ms 30.0 ms")):
        text = command("diff", "p.h5", two_ranks, "--metric", metric)
        assert f"kernel {cells}" in " ".join(text.split())


def test_the_report_and_the_chrome_trace(two_ranks, sp):
    results = sp.read_h5(two_ranks)
    command("report", two_ranks, "--no-charts", "-o", "r.html")
    section = Path("r.html").read_text().split('id="gpu"')[1].split("</section>")[0]
    assert all(text in section for text in ("180 ms", "Simulated GPU B", "15.5 GiB", "80%"))
    costs = re.findall(r'class="cost"><b>(.*)</b> (.*)</p>', Path("r.html").read_text())
    assert {("10%", "of the time busy"), ("97%", "full"), ("30.0 ms", "over the mean")} <= {*costs}
    command("export", "chrome-trace", two_ranks, "-o", "out", "--ranks", "1")
    records = json.loads(next(Path("out").iterdir()).read_text())["traceEvents"]
    kernels = [record["args"]["gpu_us"] for record in records if record["name"] == "kernel"]
    assert kernels == [20_000, 40_000, 60_000]
    busy = [(r["pid"], r["args"]["value"]) for r in records if r["name"].endswith("busy [%]")]
    assert busy == [(2, 10)] * len(results.gpu_samples(1)) != []
