"""MPI: two ranks under mpirun, their collective write, mpi4py, and PMIx under srun."""

from __future__ import annotations

import os
import re
import shutil
import sys
from importlib.util import find_spec

from .bench import Bench, Outcome, Trial, Verdict, part

_PROBE = "mpi-probe"
_SAME_MPI = "load the MPI that scope-profiler was built with, or build it again with this one"
# Open MPI refuses root, and more ranks than cores. The others ignore these.
_PERMISSIONS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def _need_mpi(bench: Bench) -> None:
    bench.need(_PROBE, "MPI", "build it again with an MPI and its parallel HDF5: --with-mpi")


def _answers(trial: Trial) -> tuple[int, str]:
    """How many ranks the probe counted, and its library."""
    found = re.search(r"^probe (\d+) (.*)", trial.stdout, re.MULTILINE)
    return (int(found[1]), " ".join(found[2].split())) if found else (0, "")


def _starter() -> str | None:
    return shutil.which("mpirun") or shutil.which("mpiexec")


def _two_ranks(bench: Bench) -> Trial:
    _need_mpi(bench)
    if not (starter := _starter()):
        remedy = "load the module of your MPI, unless jobs here start only by srun"
        raise Outcome(Verdict("limited", "PATH has no mpirun or mpiexec", remedy))
    return bench.launch(part(_PROBE), under=[starter, "-n", "2"], env=_PERMISSIONS)


def check_mpi(bench: Bench) -> Verdict:
    trial = bench.once(_two_ranks)
    ranks, library = _answers(trial)
    if ranks == 1:
        found = f"mpirun is of another MPI than {library}: each rank ran alone"
        return Verdict("failed", found, _SAME_MPI)
    if trial.status != 0 or ranks != 2 or not trial.file.exists():
        return Verdict("failed", f"two ranks under mpirun failed: {trial.cause}", _SAME_MPI)
    if "MPI_Allreduce" not in trial.read():
        remedy = "take other MPI tools out of LD_PRELOAD"
        return Verdict("failed", f"the calls to {library} were not recorded", remedy)
    return Verdict("ok", f"{library} ran two ranks, and their calls were recorded")


def check_hdf5(bench: Bench) -> Verdict:
    bench.need("writer.so", "parallel HDF5", "build it again with --with-mpi")
    if not _starter() or check_mpi(bench).status != "ok":
        return Verdict("skipped", "this check needs two ranks")
    trial = bench.once(_two_ranks)
    version = trial.read().metadata["hdf5_version"]
    with trial.open() as file:
        if file.attrs["writer"] == "collective":
            return Verdict("ok", f"two ranks wrote one file together, with HDF5 {version}")
    cause = f": {trial.cause}" if trial.stderr else ""
    remedy = "load the parallel HDF5 of this build, and write to a file system that has MPI-IO"
    return Verdict("limited", f"the ranks could not write together, so one merged{cause}", remedy)


def check_mpi4py(bench: Bench) -> Verdict:
    _need_mpi(bench)
    if not find_spec("mpi4py"):
        return Verdict("skipped", f"{sys.executable} has no mpi4py")
    script = "from mpi4py import MPI; MPI.COMM_WORLD.Barrier(); print(MPI.Get_library_version())"
    trial = bench.launch(sys.executable, "-c", script, env=_PERMISSIONS)
    library = " ".join(re.split("[,\n\0]", trial.stdout)[0].split())
    remedy = (
        "with the MPI of this build loaded: "
        f"{sys.executable} -m pip install --force-reinstall --no-binary mpi4py mpi4py"
    )
    if trial.status != 0 or not trial.file.exists():
        if (alone := bench.run(part(_PROBE), env=_PERMISSIONS)).status != 0:
            return Verdict("skipped", f"MPI starts no rank without a launcher: {alone.cause}")
        cause = trial.stderr.strip().rpartition("\n")[2] if "Traceback" in trial.stderr else ""
        return Verdict("failed", f"mpi4py does not start: {cause or trial.cause}", remedy)
    if "MPI_Barrier" not in trial.read():
        return Verdict("limited", f"mpi4py uses {library}, whose calls are not recorded", remedy)
    return Verdict("ok", f"mpi4py uses {library}, and its calls were recorded")


def check_pmix(bench: Bench) -> Verdict:
    _need_mpi(bench)
    if not shutil.which("srun"):
        return Verdict("skipped", "PATH has no srun")
    listing = bench.run("srun", "--mpi=list")
    if listing.status != 0:
        remedy = "run this on a node of the cluster, or set SLURM_CONF"
        return Verdict("limited", f"srun does not work here: {listing.cause}", remedy)
    remedy = "start jobs with mpirun, or ask for Slurm's PMIx plugin and an MPI that has PMIx"
    if "pmix" not in listing.stdout + listing.stderr:
        return Verdict("limited", "srun has no PMIx, which Open MPI needs to start by it", remedy)
    if "SLURM_JOB_ID" not in os.environ:
        return Verdict("ok", "srun offers PMIx; inside a job this check also starts a rank by it")
    # Only in the job that the user has: a check must not queue one.
    job = {"SLURM_JOB_ID": os.environ["SLURM_JOB_ID"]}
    srun = ["srun", "--mpi=pmix", "--overlap", "--nodes=1", "--ntasks=1", "--export=ALL"]
    trial = bench.run(*srun, part(_PROBE), env=job)
    if trial.status != 0 or not _answers(trial)[0]:
        return Verdict("limited", f"srun --mpi=pmix failed: {trial.cause}", remedy)
    return Verdict("ok", "srun --mpi=pmix started an MPI rank")
