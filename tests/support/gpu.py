"""Two simulated GPUs: a libcuda.so.1 and a libnvidia-ml.so.1 of ours. See gpu/simulation.h."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, run

SOURCES = Path(__file__).with_suffix("")


def library(source, target, *flags):
    target.parent.mkdir(exist_ok=True)
    checks = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread"]
    shared = ["-shared", "-fPIC", f"-Wl,-soname,{target.name}"]
    run("cc", *checks, *shared, SOURCES / source, "-o", target, *flags)
    return target


@dataclass
class SimulatedGpus:
    folder: Path
    program: Path

    def environment(self, parts=("cuda", "nvml"), **extra):
        return {
            "LD_LIBRARY_PATH": ":".join(str(self.folder / part) for part in parts),
            "PYTHONPATH": f"{PYTHON_PACKAGE}:{SOURCES / 'frameworks'}",
            "PYTHONDONTWRITEBYTECODE": "1",
        } | extra

    def launch(self, scenario, *options, before=(), status=0, **environment):
        """Runs one of tests/system/gpu/scenarios.c, into p.h5."""
        command = [*before, "scope-launch", "-o", "p.h5", *options, self.program, scenario]
        return run(*command, env=self.environment(**environment), status=status)

    def python(self, code, *before, **environment):
        Path("app.py").write_text("import scope_profiler as sp\n" + dedent(code))
        return run(*(before or [PYTHON]), "app.py", env=self.environment(**environment))


@pytest.fixture(scope="session")
def gpus(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("gpus")
    driver = library("cuda.c", folder / "cuda/libcuda.so.1")
    library("nvml.c", folder / "nvml/libnvidia-ml.so.1")
    library("injection.c", folder / "injection.so")
    return SimulatedGpus(folder, build("system/gpu/scenarios.c", driver))
