"""--gpu and --nvtx for C programs, on simulated GPUs whose driver aborts on any misuse."""

import signal

import h5py
import pytest

from support.gpu import Timed, library
from support.harness import PYTHON, mpirun, run

GIB = 1 << 30


def test_regions_get_their_device_time(gpus):
    summary = gpus.launch("steps", "--gpu").stderr
    timed = Timed()
    assert timed.ms == {"step": 63, "kernel": 60, "copy": 3, "recursion": 6}
    assert timed.events_match() and timed.has_only_notes("before their thread had a CUDA context")
    assert "GPU: Simulated GPU A, busy 80 %, peak memory 3.00 GiB of 16.0 GiB" in summary
    table = [line.split() for line in summary.split("GPU per call\n")[1].splitlines()]
    assert table[0] == ["step", "3", "63.0", "ms", "21.0", "ms"]
    assert ["recursion", "3", "3.00", "ms", "2.00", "ms"] in table


def test_ranks_have_their_own_devices(gpus):
    summary = gpus.launch("steps", "--gpu", "--compress", before=mpirun(2)).stderr
    timed = Timed()
    assert timed.ms["kernel"] == 180 and timed.events_match()
    columns = ["rank", "device", "utilization", "peak_process_bytes"]
    assert timed.tables["gpu_devices"][columns].tolist() == [
        (0, 0, 80, 2 * GIB),
        (1, 1, 10, 15 * GIB),
    ]
    assert "busy 45 % (least 10 %, rank 1)" in summary


def test_the_collective_write_has_gpu_times(gpus):
    code = """
        from mpi4py import MPI
        import torch
        torch.cuda.set_device(MPI.COMM_WORLD.rank % 2)
        with sp.region("kernel"):
            torch.cuda.launch(100 + MPI.COMM_WORLD.rank)
    """
    summary = gpus.python(code, *mpirun(3), "scope-launch", "--gpu", "-o", "p.h5", PYTHON)
    with h5py.File("p.h5") as h5:
        assert h5.attrs["writer"] == "collective"
    assert Timed().ms == {"kernel": 303} and Timed().events_match()
    assert summary.stderr.split("GPU per call\n")[1].split()[:4] == ["kernel", "3", "303", "ms"]


def test_without_the_flag_the_driver_is_left_alone(gpus):
    assert gpus.launch("threads", "-q").stdout == "0\n"
    assert Timed().ms == {} and Timed().notes == []


def test_streams(gpus):
    gpus.launch("streams", "--gpu")
    assert Timed().ms == {"host": 0, "named": 7, "per thread": 5, "all blocking": 9}
    assert Timed().has_only_notes("not the current device's")


def test_regions_do_not_serialise_streams(gpus):
    gpus.launch("overlap", "--gpu")
    assert Timed().ms["both"] == 50


def test_threads_and_devices_share_small_pools(gpus):
    events = int(gpus.launch("threads", "--gpu").stdout)
    timed = Timed()
    assert timed.ms == {"threaded": 18000} and timed.calls == {"threaded": 12000}
    assert sorted(timed.tables["gpu_stats"]["device"]) == [0, 0, 1, 1]
    assert timed.events_match() and timed.notes == [] and events < 12000


def test_contexts_may_be_destroyed(gpus):
    gpus.launch("destroy", "--gpu")
    assert Timed().ms == {"after reset": 2, "own context": 3, "last": 5}
    assert Timed().has_only_notes("another device or context", "not yet known")


def test_graph_capture_in_every_mode(gpus):
    gpus.launch("capture", "--gpu")
    timed = Timed()
    assert timed.ms == {"around": 12, "before": 12, "beside": 600}
    assert timed.has_only_notes("capture of a CUDA graph")


def test_another_thread_may_begin_a_capture_at_any_time(gpus):
    gpus.launch("capture_race", "--gpu")
    assert Timed().ms == {"racing": 5000}


def test_a_slow_stream_holds_up_nothing_and_its_backlog_is_bounded(gpus):
    assert int(gpus.launch("backlog", "--gpu").stdout) < 1000
    timed = Timed()
    assert timed.calls["quick"] == 5000 and 30000 < timed.calls["slow"] <= 32768
    assert timed.events_match() and timed.has_only_notes("too many calls behind")


def test_a_kill_keeps_what_was_resolved(gpus):
    gpus.launch("killed", "--gpu", status=-signal.SIGKILL)
    run("scope-merge", "p.h5")
    assert Timed().ms == {"done": 6000} and Timed().events_match()
    assert any("not yet known" in note for note in Timed().notes)


def test_forks(gpus):
    gpus.launch("forks", "--gpu")
    assert Timed().ms == {"early child": 4, "parent": 3} and Timed().events_match()
    assert Timed().has_only_notes("forked after CUDA was initialised")


def test_times_are_collected_before_the_runtime_shuts_down(gpus):
    gpus.launch("exits", "--gpu")
    assert Timed().ms == {"device 0": 1, "device 1": 2}


def test_a_signal_handler_may_exit_while_a_time_is_being_read(gpus):
    gpus.launch("interrupted", "--gpu", status=signal.SIGTERM)
    assert Timed().ms == {"done": 2} and any("not yet known" in note for note in Timed().notes)


def test_a_failed_device_costs_only_the_times(gpus):
    gpus.launch("fails", "--gpu")
    assert Timed().ms == {"good": 1} and Timed().has_only_notes("reported an error")


def test_a_program_without_regions_gets_readings_and_can_end_by_pthread_exit(gpus):
    gpus.launch("no_regions", "--gpu")
    tables = Timed().tables
    assert tables["gpu_devices"][["name", "utilization"]].tolist() == [(b"Simulated GPU B", 10)]
    assert len(tables["gpu_samples"]) >= 2 and set(tables["gpu_samples"]["utilization"]) == {10}


def test_a_session_and_the_launcher_share_events(gpus):
    gpus.launch("session", "--gpu")
    assert Timed().ms == {"outside": 1, "inside": 2} and Timed("own.h5").ms == {"inside": 2}
    assert Timed().events_match() and Timed("own.h5").events_match()


def test_aggregation_and_the_archive_keep_the_statistics(gpus, tmp_path):
    gpus.launch("steps", "--gpu", "--archive", "kept")
    gpus.launch("steps", "--gpu", "--aggregation-mode")
    for timed in Timed(), Timed(*(tmp_path / "kept").iterdir()):
        assert timed.ms["kernel"] == 60 and len(timed.tables["gpu_devices"]) == 1
        assert len(timed.tables["gpu_events"]) == len(timed.tables["gpu_samples"]) == 0


def test_max_size_counts_gpu_events(gpus):
    gpus.launch("threads", "--gpu", "--max-size", "50K")
    tables = Timed().tables
    assert len(tables["gpu_events"]) > 0 and Timed().ms == {"threaded": 18000}
    assert tables["gpu_events"].nbytes + tables["events"].nbytes <= 50 << 10


def test_with_no_gpu_the_job_runs_and_the_profile_says_so(gpus):
    command = "scope-launch", "--gpu", "--nvtx", "-o", "p.h5"
    summary = run(*command, "/bin/echo", "done", env=gpus.environment(parts=()))
    assert summary.stdout == "done\n" and "no GPU times" in summary.stderr
    assert Timed().has_only_notes("no CUDA context was used", "no NVTX ranges: no tool")
    gpus.launch("host_region", "--gpu")
    assert Timed().ms == {} and Timed().notes == ["no GPU times: no CUDA context was used"]


def test_what_nvml_does_not_give_is_absent(gpus):
    gpus.launch("session", "--gpu", SIM_MIG=1)
    columns = ["utilization", "peak_device_bytes", "peak_process_bytes"]
    assert Timed().tables["gpu_devices"][columns].tolist() == [(-1, 3 * GIB, -1)]
    gpus.launch("session", "--gpu", parts=["cuda"])
    assert Timed().tables["gpu_devices"][columns].tolist() == [(-1, -1, -1)]
    assert Timed().ms["inside"] == 2 and Timed().has_only_notes("NVML")


def test_a_thread_is_started_only_to_read_nvml(gpus):
    assert gpus.launch("alone", "--gpu").stdout == "-1\n"
    assert gpus.launch("alone", "--gpu", parts=["cuda"]).stdout == "0\n"


def test_an_old_driver_is_named(gpus, tmp_path):
    library("cuda.c", tmp_path / "old/libcuda.so.1", "-DBEFORE_CUDA_12")
    gpus.launch("steps", "--gpu", parts=[tmp_path / "old"])
    assert Timed().ms == {} and Timed().has_only_notes("CUDA 12.0 or later")


def test_nvtx_ranges_stay_balanced(gpus):
    tool = gpus.folder / "injection.so"
    done = gpus.launch("crossed", "--nvtx", "--gpu", NVTX_INJECTION64_PATH=tool)
    assert done.stdout == "push outer\npush left open\npush 温度\npop\npop\npop\n"
    assert Timed().ms == {"outer": 2, "温度": 2}
    done = gpus.launch("session", "--nvtx", NVTX_INJECTION64_PATH=tool)
    assert done.stdout == "push outside\npop\npush inside\npop\n" and Timed().ms == {}


@pytest.mark.parametrize("tool", ["/absent.so", "libm.so.6"])
def test_a_broken_nvtx_tool_is_a_note(gpus, tool):
    gpus.launch("session", "--nvtx", NVTX_INJECTION64_PATH=tool)
    assert Timed().has_only_notes("no NVTX ranges") and tool in Timed().notes[0]
