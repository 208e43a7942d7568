"""scope-profiler doctor, on a sound node and on broken ones."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, run
from support.processes import announced


def doctor(*checks, prefix=PREFIX, status=0, under=(), runner=run, **options):
    command = [*under, prefix / "bin/scope-profiler", "doctor", "--json", *checks]
    report = json.loads(runner(*command, status=status, timeout=240, **options).stdout)
    assert report["ok"] == (status == 0)
    return report["checks"]


def statuses(checks):
    return {name: check["status"] for name, check in checks.items()}


def script_on_path(name, text):
    Path("bin").mkdir()
    Path("bin", name).write_text(f"#!/bin/sh\n{text}\n")
    Path("bin", name).chmod(0o755)
    return {"PATH": f"{Path('bin').resolve()}:{PREFIX}/bin:/usr/bin:/bin"}


@pytest.fixture
def copy():
    return shutil.copytree(PREFIX, Path("copy").resolve(), symlinks=True)


def test_a_compute_node_inside_a_job(cluster):
    env = {"PATH": f"{PREFIX}/bin:/usr/bin:/bin", "SCOPE_PROFILER_ARCHIVE": Path("kept").resolve()}
    checks = doctor(under=["srun", "--quiet", "--mpi=pmix", "-n1"], runner=cluster.run, env=env)
    sound = ["python", "launch", "mpi", "hdf5", "mpi4py", "pmix", "os", "clock", "pinning"]
    sound += ["sampling"]
    assert {name: checks[name]["status"] for name in sound} == dict.fromkeys(sound, "ok"), checks
    assert "started an MPI rank" in checks["pmix"]["found"]
    assert "was recovered" in checks["journal"]["found"]
    assert all(check["remedy"] for check in checks.values() if check["status"] == "limited")
    assert os.listdir() == []


def test_a_login_node_queues_no_job(cluster):
    assert "offers PMIx" in doctor("pmix", runner=cluster.run)["pmix"]["found"]


def test_the_mpirun_of_another_mpi():
    env = script_on_path("mpirun", 'exec mpiexec.mpich "$@"')
    checks = doctor("mpi", "hdf5", env=env, status=1)
    assert statuses(checks) == {"mpi": "failed", "hdf5": "skipped"}
    assert "each rank ran alone" in checks["mpi"]["found"]


def test_mpi4py_is_not_blamed_if_mpi_has_no_launcher():
    checks = doctor("mpi", "hdf5", "mpi4py", env={"PATH": PREFIX / "bin"})
    assert statuses(checks) == {"mpi": "limited", "hdf5": "skipped", "mpi4py": "skipped"}


def test_an_mpirun_that_hangs_is_ended():
    env = script_on_path("mpirun", "touch $$.pid; exec sleep 600")
    assert "did not end" in doctor("mpi", "--timeout=1", env=env, status=1)["mpi"]["found"]
    assert not any(Path(f"/proc/{pid}").exists() for pid in announced())


def test_counters_of_a_simulated_pmu(pmu, build):
    checks = doctor("likwid", "papi", env=pmu.environment(known_cpu=False))
    assert statuses(checks) == {"likwid": "limited", "papi": "limited"}
    assert all("this CPU" in check["found"] for check in checks.values())
    env = pmu.environment()
    assert "has no counts" in doctor("papi", env=env)["papi"]["found"]
    moving = build("counters/programs/counts_at_start.c", "-shared", "-fPIC", instrumented=False)
    checks = doctor("likwid", "papi", env=env | {"LD_PRELOAD": f"{env['LD_PRELOAD']}:{moving}"})
    assert statuses(checks) == {"likwid": "ok", "papi": "ok"}, checks


@pytest.mark.parametrize(
    ("changes", "status", "expected"),
    [
        ({}, "ok", "timed on Simulated GPU A"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "limited", "shows no device"),
        ({"parts": ["cuda"]}, "limited", "NVML gave no readings"),
    ],
)
def test_a_simulated_gpu(gpus, changes, status, expected):
    check = doctor("gpu", env=gpus.environment(**changes))["gpu"]
    assert check["status"] == status and expected in check["found"], check


def test_an_installation_that_lacks_parts(copy):
    for part in "papi.so", "placement.so", "writer.so":
        (copy / "lib/scope-profiler" / part).unlink()
    checks = doctor("launch", "papi", "pinning", "hdf5", prefix=copy)
    assert set(statuses(checks).values()) == {"limited"}
    assert checks["launch"]["remedy"] == f"put {copy}/bin first on PATH"
    assert "--with-papi" in checks["papi"]["remedy"]

    (copy / "bin/scope-merge").write_text("#!/bin/sh\necho libhdf5.so: cannot open >&2; exit 127")
    checks = doctor("launch", "journal", "clock", prefix=copy, status=1)
    assert statuses(checks) == {"launch": "failed", "journal": "failed", "clock": "skipped"}
    assert "libhdf5.so: cannot open" in checks["journal"]["found"]


def test_a_wrong_variable_is_named():
    checks = doctor("launch", env={"SCOPE_PROFILER_PIN": "tight"}, status=1)
    assert "SCOPE_PROFILER_PIN must be one of" in checks["launch"]["found"]


def test_an_installed_package_is_not_called_absent():
    assert "ipython" not in doctor("packages")["packages"]["found"].lower()


def test_a_python_without_the_packages_for_reading():
    checks = doctor("packages", "os", under=[PYTHON, "-S"], status=1)
    assert statuses(checks) == {"packages": "failed", "os": "skipped"}
    assert checks["packages"]["remedy"] == f"{sys.executable} -m pip install numpy h5py rich"


@pytest.mark.parametrize(
    ("options", "status", "expected"),
    [("ro", 1, "Read-only file system"), ("size=64m", 0, "journals take the job's memory")],
)
@pytest.mark.root
def test_the_folder_of_the_journals(options, status, expected):
    Path("a 100%j").mkdir()
    mount = f'mount -t tmpfs -o {options} tmpfs "a 100%j" && exec "$@"'
    under = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    checks = doctor("journal", "launch", "--folder", "a 100%j", under=under, status=status)
    assert expected in checks["journal"]["found"] and checks["launch"]["status"] == "ok"


def test_the_text_has_a_line_for_each_check_and_remedy():
    env = {"HWLOC_SYNTHETIC": "pack:1 core:999 pu:1"}
    lines = run("scope-profiler", "doctor", "os", "pinning", env=env).stdout.splitlines()[2:]
    words = [line.split()[:2] for line in lines]
    assert words == [["ok", "os"], ["limited", "pinning"], ["->", "load"]]
    assert "none of the checks" in run("scope-profiler", "doctor", "mip", status=2).stderr
