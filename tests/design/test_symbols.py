"""What the installed libraries export, any of which could displace a name of the application."""

import re

import pytest

from support.harness import BUILD, PREFIX, SOURCE, run

ENTRY = {"sp_plugin_entry"}
MALLOC = "malloc calloc realloc reallocarray free valloc pvalloc aligned_alloc memalign"
ALIGNED, NOTHROW = "St11align_val_t", "RKSt9nothrow_t"
BOTH_FORMS = ["", NOTHROW, ALIGNED, ALIGNED + NOTHROW]
OPERATORS = {f"_Z{new}m{form}" for new in ("nw", "na") for form in BOTH_FORMS} | {
    f"_Z{delete}Pv{form}" for delete in ("dl", "da") for form in [*BOTH_FORMS, "m", "m" + ALIGNED]
}
MEMORY = {*MALLOC.split(), "posix_memalign", "mmap", "mmap64", "mremap", "munmap", *OPERATORS}
MEMORY |= {f"__libc_{name}" for name in ("malloc", "calloc", "realloc", "memalign", "free")}
EXECS = {"execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe"}
SIGNALS = {"sigaction", "signal", "__sysv_signal", "__sigaction", "bsd_signal", "sysv_signal"}
PROCESS = {
    "_exit",
    "_Exit",
    "pthread_create",
    "sigaltstack",
    "posix_spawn",
    "posix_spawnp",
    "system",
    "popen",
    *EXECS,
    *SIGNALS,
}
SPANK = {"plugin_name", "plugin_type", "plugin_version", "spank_plugin_version"}

EITHER_MPI = pytest.mark.parametrize(
    "prefix", [PREFIX, BUILD / "mpich/prefix"], ids=["Open MPI", "MPICH"]
)


def exports(file):
    return set(run("nm", "-D", "--just-symbols", "--defined-only", file).stdout.split())


def mpi_wrappers():
    flags = [f"-I{SOURCE}", "-DWRAPPER(name,...)=row=name", "-DSP_WITHOUT_LARGE_COUNTS"]
    rows = run("cc", "-E", *flags, SOURCE / "mpi/calls/table.h").stdout
    calls = [*re.findall(r"row=(\w+)", rows), "Init", "Init_thread", "Finalize", "Pcontrol"]
    return {f"{prefix}_{call}" for prefix in ("MPI", "PMPI") for call in calls}


@EITHER_MPI
def test_a_plugin_exports_its_entry_and_what_it_wraps(prefix):
    special = {
        "preload": ENTRY | PROCESS | mpi_wrappers(),
        "memory": ENTRY | MEMORY,
        "spank": SPANK | {"slurm_spank_init", "slurm_spank_task_init"},
        "_core": {"PyInit__core"},
    }
    files = (prefix / "lib/scope-profiler").rglob("*.so")
    exported = {file.name.split(".")[0]: exports(file) for file in files}
    assert "preload" in exported
    assert exported == {name: special.get(name, ENTRY) for name in exported}


@EITHER_MPI
def test_the_library_exports_its_header_and_nothing_else(prefix):
    header = (PREFIX / "include/scope_profiler.h").read_text()
    public = set(re.findall(r"^SP_API [^(]*?(\w+)\(", header, re.MULTILINE))
    assert "sp_begin" in public
    assert exports(prefix / "lib/libscope_profiler.so") == public
