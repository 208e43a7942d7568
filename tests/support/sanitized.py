"""Builds parts of the C code again under clang's sanitizers.

Without optimisation, configure or libtool, which would each cost more than the tests that use it.
"""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

from support.harness import BUILD, PREFIX, SOURCE, run


def _configured(*names):
    makefile = (BUILD / "Makefile").read_text()
    return " ".join(re.search(rf"^{name} =(.*)", makefile, re.M)[1] for name in names).split()


def sources_of(*targets):
    """The C files of Automake's targets, such as libbase_la."""
    rules = "\n".join(path.read_text() for path in SOURCE.glob("[cmrs]*/**/local.mk"))
    lists = re.findall(
        rf"^(?:{'|'.join(targets)})_SOURCES \+?=(.*)", rules.replace("\\\n", " "), re.M
    )
    return [word for words in lists for word in words.split() if word.endswith(".c")]


class Sanitized:
    """A copy of the installation in `prefix`, whose parts are replaced one by one."""

    def __init__(self, prefix, sanitizers):
        self.prefix = prefix
        self._checks = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
        self._flags = ["-std=c11", "-gline-tables-only", "-fPIC", "-fvisibility=hidden"]
        self._flags += [f"-I{SOURCE}", f"-I{SOURCE}/runtime", f"-I{BUILD}"]
        self._flags += ["-include", BUILD / "config.h"]
        self._flags += ['-DSP_BIN_TO_LIB="../lib"', '-DSP_LIB_TO_BIN="../bin"']
        self._flags += ['-DSP_LIB_TO_DATA="../share/scope-profiler"']
        self._flags += _configured("HDF5_CFLAGS", "MPI_CFLAGS", "HWLOC_CFLAGS", "CMOCKA_CFLAGS")
        self._libraries = _configured("HDF5_LIBS", "MPI_LIBS", "HWLOC_LIBS", "CMOCKA_LIBS")
        for folder in "bin", "lib/scope-profiler", "share/scope-profiler":
            shutil.copytree(PREFIX / folder, prefix / folder, ignore=lambda *_: ["python"])
        (prefix / "objects").mkdir()

    def _compile(self, source):
        file = self.prefix / "objects" / (source.replace("/", "-") + ".o")
        if not file.exists():
            command = ["clang", *self._flags, *self._checks, "-c", SOURCE / source, "-o", file]
            run(*command, timeout=300)
        return file

    def link(self, name, sources, *flags):
        with ThreadPoolExecutor(2) as pool:
            objects = list(pool.map(self._compile, [*sources, str(BUILD / "build_id.c")]))
        file = self.prefix / name
        libraries = ["-Wl,--as-needed", *self._libraries, "-lm"]
        run("clang", *self._checks, *objects, "-o", file, *flags, *libraries, timeout=300)
        return file

    def link_with_recorder(self, name, sources):
        soname = (PREFIX / "lib/libscope_profiler.so").resolve().name.rsplit(".", 2)[0]
        parts = sources_of("libscope_profiler_la", "libbase_la")
        library = self.link(f"lib/{soname}", parts, "-shared", f"-Wl,-soname,{soname},-z,now")
        return self.link(name, sources, library, f"-Wl,-rpath,{library.parent}")
