"""Runs the checks' programs, apart from any job that this process belongs to."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from ..base.installation import COMMANDS_FOLDER, PLUGINS_FOLDER
from ..base.optional import require
from ..results.files import load
from ..results.profile import ProfilingResults

Result = TypeVar("Result")

LAUNCHER = os.path.join(COMMANDS_FOLDER, "scope-launch")
PYTHON = (sys.executable, "-I", "-S", "-c")

_KEPT_SETTINGS = ("JOURNAL_DIR", "LIKWID_ACCESS", "CLOCK")
_PREFIX = "scope-profiler: "


class Verdict(NamedTuple):
    """`limited` means that jobs get a profile, but without this part."""

    status: Literal["ok", "limited", "failed", "skipped"]
    found: str
    remedy: str | None = None


class Outcome(Exception):
    """Ends a check early."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


class Trial(NamedTuple):
    status: int | None  # None after a timeout
    stdout: str
    stderr: str
    file: Path

    @property
    def cause(self) -> str:
        """What went wrong, in the program's own words if it had any."""
        lines = [line.strip() for line in self.stderr.splitlines() if line.strip(" -*=")]
        ours = [line.removeprefix(_PREFIX) for line in lines if line.startswith(_PREFIX)]
        said = "; ".join(ours) or " ".join(lines[:3])
        if self.status is None:
            return f"it did not end in time{': ' * bool(said)}{said}"
        return said or f"it ended with status {self.status}"

    def read(self) -> ProfilingResults:
        try:
            return load(self.file)
        except ModuleNotFoundError as error:
            raise Outcome(Verdict("skipped", f"this check needs {error.name}")) from None

    def open(self) -> Any:
        """The file itself, for what the results do not show."""
        self.read()
        return require("h5py", "this check").File(self.file)


def part(name: str) -> Path:
    return Path(PLUGINS_FOLDER, name)


def kernel_setting(path: str) -> str | None:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return None


def _environment() -> dict[str, str]:
    dropped: tuple[str, ...] = ("SCOPE_PROFILER_", "SLURM_", "PMI_", "PMIX_", "MPI_LOCAL")
    if "OMPI_COMM_WORLD_RANK" in os.environ:
        dropped += ("OMPI_",)
    kept = ("PMIX_MCA_", "SLURM_CONF", *(f"SCOPE_PROFILER_{name}" for name in _KEPT_SETTINGS))
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(kept) or not name.startswith(dropped)
    }


def _finish(process: subprocess.Popen[str], timeout: float) -> tuple[int | None, str, str]:
    with suppress(subprocess.TimeoutExpired):
        stdout, stderr = process.communicate(timeout=timeout)
        return process.returncode, stdout, stderr
    # TERM first: mpirun and srun then end their ranks, which are in other groups.
    for number in signal.SIGTERM, signal.SIGKILL:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            return None, *process.communicate(timeout=3)
    return None, "", ""


class Bench:
    """`scratch` is a new folder inside `folder`, unless `refusal` says why it is elsewhere."""

    def __init__(self, folder: str, scratch: Path, refusal: OSError | None, timeout: float) -> None:
        self.folder = folder
        self.scratch = scratch
        self.refusal = refusal
        self._timeout = timeout
        self._numbers = count()
        self._results: dict[object, Any] = {}

    def once(self, make: Callable[[Bench], Result]) -> Result:
        """For a trial that several checks look at."""
        if make not in self._results:
            self._results[make] = make(self)
        result: Result = self._results[make]
        return result

    def run(self, *command: str | Path, env: Mapping[str, str] | None = None) -> Trial:
        process = subprocess.Popen(
            command,
            env={**_environment(), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
        try:
            return Trial(*_finish(process, self._timeout), self.scratch)
        except KeyboardInterrupt:
            _finish(process, 0)
            raise

    def launch(
        self, *words: str | Path, under: Sequence[str] = (), env: Mapping[str, str] | None = None
    ) -> Trial:
        """`words` follow scope-launch, and `under` is what starts it."""
        self.need_launcher()
        file = self.scratch / f"doctor-{os.getpid()}-{next(self._numbers)}.h5"
        output = str(file).replace("%", "%%")
        return self.run(*under, LAUNCHER, "-q", "-o", output, *words, env=env)._replace(file=file)

    def need_launcher(self) -> None:
        if not part("preload.so").exists():
            raise Outcome(Verdict("skipped", "this installation only reads profiles"))

    def need(self, plugin: str, name: str, remedy: str) -> None:
        self.need_launcher()
        if not part(plugin).exists():
            raise Outcome(Verdict("limited", f"this installation was built without {name}", remedy))


@contextmanager
def bench_in(folder: str, timeout: float) -> Iterator[Bench]:
    def make(parent: str | None) -> str:
        new = tempfile.TemporaryDirectory("", ".scope-doctor-", parent, ignore_cleanup_errors=True)
        return stack.enter_context(new)

    with ExitStack() as stack:
        try:
            scratch, refusal = make(folder), None
        except OSError as error:
            scratch, refusal = make(None), error
        yield Bench(folder, Path(scratch).absolute(), refusal, timeout)
