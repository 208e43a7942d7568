"""What the installed libraries export, any of which could displace a name of the application."""

import re

import pytest

from support.harness import BUILD, PREFIX, SOURCE, run

# Whatever links libbase has it, so that all parts of a process write to one stderr.
SHARED = "sp_find_error_stream"
ALLOCATOR = "_Z(nw|na|dl|da).*|(m|c|re|v|pv|aligned_)alloc|reallocarray|free|(posix_)?memalign"
BESIDE_THE_PLUGIN_TABLE = {
    "preload": "P?MPI_[A-Z][a-z_0-9]+|_[eE]xit|execv[ep]?|pthread_create",
    "memory": f"{ALLOCATOR}|mmap(64)?|mremap|munmap",
    "likwid": "sp_marker_ops",
    "spank": "plugin_(name|type|version)|spank_plugin_version|slurm_spank_.*",
    "_core": "PyInit__core",
}


def symbols(file, which="--defined-only"):
    return set(run("nm", "-D", "--just-symbols", which, file).stdout.split())


def plugins(prefix):
    return sorted((prefix / "lib/scope-profiler").rglob("*.so"))


@pytest.mark.parametrize("prefix", [PREFIX, BUILD / "mpich/prefix"], ids=["Open MPI", "MPICH"])
def test_a_plugin_exports_its_table_and_its_wrappers(prefix):
    leaks = {}
    for plugin in plugins(prefix):
        own = BESIDE_THE_PLUGIN_TABLE.get(plugin.name.split(".")[0], "")
        allowed = re.compile(f"sp_plugin|{SHARED}|{own}")
        leaks[plugin.name] = [name for name in symbols(plugin) if not allowed.fullmatch(name)]
    assert "preload.so" in leaks
    assert leaks == {name: [] for name in leaks}


def test_the_library_exports_its_header_and_what_our_other_parts_call():
    header = (SOURCE / "runtime/scope_profiler.h").read_text()
    public = set(re.findall(r"^SP_API [^(]*?(\w+)\(", header, re.MULTILINE))
    called = set().union(*(symbols(plugin, "--undefined-only") for plugin in plugins(PREFIX)))
    by_ctypes = (SOURCE / "python/scope_profiler/_no_extension.py").read_text()
    inner = {name for name in called | set(re.findall(r"\w+", by_ctypes)) if name.startswith("sp_")}
    exported = symbols(PREFIX / "lib/libscope_profiler.so")
    assert "sp_begin" in public and public - exported == set()
    assert exported - public - inner == {SHARED}
