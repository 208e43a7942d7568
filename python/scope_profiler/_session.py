"""A run that lasts for a `with` block or a call."""

from __future__ import annotations

from . import _core
from ._decorator import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, suspension_flag

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from ._manager import Manager
    from ._results import ProfilingResults
    from ._run import ProfilingRun
    from ._settings import Settings

    Function = TypeVar("Function", bound=Callable[..., Any])


class Session:
    """What session() returns. With return_results, `results` is set when it ends."""

    ROOT_REGION_NAME = "scope_profiler.session"

    def __init__(
        self,
        manager: Manager,
        settings: Settings,
        verbose: bool,
        return_results: bool,
        replace: bool,
        report: tuple[object, bool],
    ) -> None:
        self.results: ProfilingResults | None = None
        self._manager = manager
        self._settings = settings
        self._verbose = verbose
        self._return_results = return_results
        self._replace = replace
        self._report = report
        self._runs: list[ProfilingRun] = []

    def __enter__(self) -> Session:
        start = self._manager._start
        self._runs.append(start(self._settings, replace=self._replace, is_session=True))
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        run = self._runs.pop()
        try:
            self.results = run._end(
                verbose=self._verbose, return_results=self._return_results, alone=kind is not None
            )
            self._manager._set_paused(False)
            run._report(*self._report)
        except Exception as error:  # such as MemoryError; the application's own must stay
            _core.warn(f"the session could not be finalized: {error!r}")

    def __call__(self, function: Function) -> Function:
        from functools import wraps

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            with self:
                return (yield from function(*args, **kwargs))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        kind = suspension_flag(function)
        if kind == CO_ASYNC_GENERATOR:
            raise TypeError("session() cannot decorate an async generator; use `with` inside it")
        wrapper: Any = {CO_GENERATOR: generator, CO_COROUTINE: coroutine}.get(kind, plain)
        return wraps(function)(wrapper)  # type: ignore[return-value]
