from _thread import RLock
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

CAN_RECORD: bool
MAX_ANNOTATION: int
VERSION: str
PACKAGE_TO_BIN: str

# The metadata of calls, as JSON and as it was given.
_Annotation = tuple[bytes, dict[str, Any]] | None

class ProfileRegion:
    source_file: str
    source_lineno: int
    _is_registered: bool
    _recorder: Recorder
    def __getattr__(self, name: str) -> Any:
        """The members of compat.live_regions.LiveRegion."""
    @property
    def region_name(self) -> str: ...
    @property
    def tags(self) -> tuple[str, ...]: ...
    @property
    def functions(self) -> list[Callable[..., Any]]:
        """The functions that region() was given, each once."""
    def _would_record(self) -> bool: ...
    def __enter__(self) -> ProfileRegion: ...
    def __exit__(self, *exception: object) -> None: ...

class ProfiledFunction:
    _profiled_function: Callable[..., Any]
    _profiled_region: ProfileRegion
    _profiled_options: tuple[Any, ...]
    def __init__(
        self,
        function: Callable[..., Any],
        region: ProfileRegion,
        time_call: bool,
        time_steps: bool,
        listeners: tuple[object, ...] = (),
        describe: Callable[..., _Annotation] | None = None,
        record_outcome: bool = False,
        options: tuple[Any, ...] = ...,
    ) -> None:
        """`listeners` are like the recorder's, for this function alone."""
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Recorder:
    manager: Any
    locks: dict[int, RLock]  # by process id
    regions: dict[str, ProfileRegion]
    listeners: tuple[object, ...] | None
    on_new_region: Callable[[ProfileRegion], None] | None
    has_root: bool
    kept_results: Any
    def __init__(self, is_default: bool) -> None: ...
    def region(
        self,
        region_name: str,
        functions: Iterable[Callable[..., Any]] | None = None,
        tags: Iterable[str] | None = None,
    ) -> ProfileRegion: ...
    def region_at(
        self,
        name: str,
        tags: Iterable[str] | None,
        file: str,
        line: int,
        is_lasting: bool = False,
        /,
    ) -> ProfileRegion: ...
    def open(self, settings: tuple[bytes, ...], is_session: bool, is_quiet: bool, /) -> str:
        """Takes option, value, option, value...; returns the absolute output path."""
    def address(self, is_needed_now: bool, /) -> str:
        """What join() takes in another process; empty if the run is not being recorded."""
    def join(self, address: bytes, /) -> None:
        """Records into the run at this address too, if that run is still being recorded."""
    def write(
        self, quiet: bool, alone: bool, last: bool, exit_status: int
    ) -> tuple[bool, bool, bool, str]:
        """Returns failed, is_root, written and the file."""
    def set_listeners(self, listeners: tuple[object, ...], /) -> None:
        """From now on calls enter() and exit() of these, as recording.modes.Mode describes them."""
    def count_calls(self) -> dict[str, int]:
        """Completed calls since the run opened, by name."""
    def current_annotation(self) -> _Annotation: ...
    def swap_annotation(self, annotation: _Annotation, /) -> _Annotation:
        """Gives this thread's or task's calls the annotation, and returns the earlier one."""
    def forget(self, keep_lasting: bool, /) -> None:
        """Drops the counts of calls, and makes the regions unregistered."""
    def keep_source(self, region: ProfileRegion, text: bytes, /) -> None: ...
    def record_mpi_calls(self, is_wanted: bool, /) -> bool:
        """Returns whether the run recorded MPI calls before."""
    def set_paused(self, is_paused: bool, /) -> None: ...
    def swap_run(self, other: Recorder, /) -> None: ...
    def timeline(self, region: ProfileRegion, /) -> bytearray:
        """Start and duration of each call that is not yet written, as int64 nanoseconds."""
    def close(self) -> None: ...
    def is_active(self) -> bool: ...

class TraceFilter:
    def __init__(self, name_of: Callable[[CodeType, dict[str, Any] | None], str | None], /) -> None:
        """Asks once for each code object, with its globals or, for Cython's, None. Never freed."""

class TraceBlock:
    recorder: Recorder
    filter: TraceFilter | None
    is_exempt: bool
    def __init__(
        self,
        recorder: Recorder,
        filter: TraceFilter | None,
        is_exempt: bool = False,
        is_global: bool = False,
    ) -> None:
        """Opens the block for all threads, or else for this context and its later threads."""
    def close(self, soon_again: bool, /) -> None: ...
    @staticmethod
    def current() -> TraceBlock | None: ...
    @staticmethod
    def step_aside(action: Callable[[], object], /) -> object:
        """Calls something that sets or removes the profile hooks of all threads."""

def count_line(
    recorder: Recorder,
    region: str,
    file: str,
    first_line: int,
    function: str,
    line: int,
    text: str,
    hits: int,
    time_ns: int,
    /,
) -> None: ...
def report(recorder: Recorder, text: str, /) -> None:
    """Warns, and puts the sentence in the profile."""

def evaluate(formula: str, values: dict[str, float], seconds: float, /) -> float:
    """NaN if the formula is wrong, needs another value, or divides by 0."""

def job() -> tuple[str, bool]:
    """A key that the job's ranks share, and whether they are on several nodes."""

def job_rank() -> tuple[int, int]:
    """This process's rank, and the number of ranks."""

def module_options() -> list[tuple[str, bool, str]]:
    """For each option of the runtime's modules: its name, whether it is a flag, and its help."""

def switch(journal: bytes, is_off: bool, /) -> bool | None:
    """Switches a journal's process off or on. Returns whether that changed its state, or None if
    this node is not running it."""

def open_journals(
    output: bytes, run_id: bytes, /
) -> tuple[object, str, str, int, int, str, str, str, int]:
    """Opens a run of an absolute output path, or with an empty id the newest.

    Returns its folder, id, job key, number of ranks, start, label and --journal-dir; the folder
    in which ranks record; and the milliseconds between the observer's copies of that.
    """

def read_rank(folder: object, rank: int, /) -> dict[str, Any]:
    """The fields of format.journals.Rank. Other threads can run meanwhile."""

def use_gpu_backend(choice: object) -> None:
    """Takes "auto", "torch", "cupy", or an object that times regions in place of CUDA events."""

def settle_gpu_backend() -> None:
    """Asks the objects of use_gpu_backend() for the times of all calls that have ended."""

def import_watcher(prefix: str, action: Callable[[], None], /) -> Callable[..., None]:
    """A find_spec() that finds nothing, and calls `action` for modules with that prefix."""

def watch_spawns() -> None:
    """From now on recording.workers.before_spawn() is called before a program is started."""

def is_launched() -> bool: ...
def join_tags(tags: Iterable[str], /) -> bytes: ...
def set_opt_in_tags(tags: bytes, /) -> None: ...
def warn(text: str, /) -> None: ...
def without_secrets(previous: bytes, word: bytes, flag: int, /) -> tuple[bytes, int]:
    """An argument, with *** for each secret in it. `previous` is the argument before it.

    `flag` starts as 0. The second result is its value for the next argument.
    """

class TaskHook:
    """Stands in for a loop's `call_soon` or `create_task`, or for greenlet's `trace` function."""

    def __init__(self, name: str, inner: object, /) -> None: ...

def track_threads(recorder: Recorder, /) -> None:
    """Has the recorder's run keep records of threads and tasks."""

def note_thread(tid: int, ident: int, name: str, is_daemon: bool, has_ended: bool, /) -> None: ...
def start_tracking_tasks(recorder: Recorder, /) -> None:
    """The hooks are active until each call of this has had its stop_tracking_tasks()."""

def stop_tracking_tasks() -> None: ...
