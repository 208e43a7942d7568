"""A simulated PMU under the real LIKWID and PAPI: an AMD Zen 3, whatever the host is.

A test takes the fixture `pmu`, and passes `env=pmu.environment()` to run(). The counters move only
when the workload calls pmu_count(); see pmu/events.h.
"""

import os
import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import PREFIX, run

SOURCES = Path(__file__).with_suffix("")

# The layout of the file in pmu/registers.c, in words of 8 bytes.
_SOCKET_CONTROLS = range(1, 9, 2)
_FIRST_CPU, _WORDS_PER_CPU, _CPUS = 9, 13, 4096
_WORDS = _FIRST_CPU + _WORDS_PER_CPU * _CPUS


def _core_controls(cpu):
    first = _FIRST_CPU + cpu * _WORDS_PER_CPU
    return range(first, first + 12, 2)


@dataclass
class SimulatedPmu:
    parts: Path
    folder: Path

    @property
    def registers(self):
        return self.folder / "likwid-accessD.registers"

    def environment(self, known_cpu=True, **extra):
        """With known_cpu=False, the CPU is a model that neither library has heard of."""
        return {
            "LD_PRELOAD": self.parts / "pmu.so",
            "SIMULATED_PMU": self.registers,
            "PATH": f"{self.folder}:{PREFIX / 'bin'}:{os.environ['PATH']}",
            "HOME": self.folder,
            "HWLOC_XMLFILE": self.parts / ("zen3.xml" if known_cpu else "unknown.xml"),
            "HWLOC_THISSYSTEM": "1",
            "LIBPFM_FORCE_PMU": "amd64_fam19h_zen3" if known_cpu else "perf",
        } | extra

    def software_environment(self, inherited=False):
        """No simulation: PAPI counts the real kernel's software events, on any CPU. With
        `inherited` it follows other threads, as it does where there is a PMU."""
        return {
            "LD_PRELOAD": self.parts / "software_core.so",
            "LIBPFM_FORCE_PMU": "perf",
            "SIMULATED_PMU_PROBE": 1 if inherited else None,
        }

    def _write(self, word, value):
        with self.registers.open("r+b") as file:
            file.seek(8 * word)
            file.write(struct.pack("Q", value))

    def disconnect(self):
        """From now on the registers take every write and read as 0, as on a virtual machine."""
        self._write(0, 1)

    def occupy(self, counter=0):
        """Programs one counter of every CPU, as another tool would."""
        for cpu in os.sched_getaffinity(0):
            self._write(_core_controls(cpu)[counter], 0x4100C4)

    def programmed(self):
        """The control registers that are not 0."""
        words = struct.unpack(f"{_WORDS}Q", self.registers.read_bytes())
        cores = (word for cpu in range(_CPUS) for word in _core_controls(cpu))
        return [words[word] for word in (*_SOCKET_CONTROLS, *cores) if words[word]]


def _topology(real, family, model):
    """This node's topology under another name, and with all its CPUs in one socket."""
    facts = {"CPUVendor": "AuthenticAMD", "CPUFamilyNumber": family, "CPUModelNumber": model}
    for name, value in facts.items():
        real, count = re.subn(
            f'name="{name}" value="[^"]*"', f'name="{name}" value="{value}"', real
        )
        assert count, f"lstopo gave no {name}"
    return re.sub(r'(type="Package" os_index=)"\d+"', r'\1"0"', real)


def build_parts(parts):
    cc = ["cc", "-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread"]
    shared = [*cc, "-shared", "-fPIC"]
    registers = SOURCES / "registers.c"
    run(*shared, SOURCES / "preload.c", registers, "-o", parts / "pmu.so", "-ldl")
    run(*shared, SOURCES / "software_core.c", "-o", parts / "software_core.so", "-ldl")
    run(*cc, SOURCES / "daemon.c", registers, "-o", parts / "likwid-accessD")
    real = run("lstopo-no-graphics", "--whole-system", "--no-io", "--of", "xml").stdout
    (parts / "zen3.xml").write_text(_topology(real, 25, 1))
    (parts / "unknown.xml").write_text(_topology(real, 99, 99))
    return parts


def fresh_machine(parts, folder):
    """A machine with nothing programmed."""
    machine = SimulatedPmu(parts, folder)
    shutil.copy(parts / "likwid-accessD", folder)
    machine.registers.write_bytes(bytes(8 * _WORDS))
    return machine


@pytest.fixture(scope="session")
def pmu_parts(tmp_path_factory):
    return build_parts(tmp_path_factory.mktemp("pmu-parts"))


@pytest.fixture
def pmu(pmu_parts, tmp_path_factory):
    return fresh_machine(pmu_parts, tmp_path_factory.mktemp("pmu"))
