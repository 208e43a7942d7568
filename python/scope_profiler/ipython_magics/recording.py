"""A cell's run. It is beside the user's own, which goes on recording and can start or end in it."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from .. import _core
from ..recording.manager import _default
from ..recording.run import ProfilingRun
from ..recording.settings import Settings
from ..recording.tracing import trace_block
from ..results.profile import ProfilingResults


def _set_listeners(listeners: Iterable[object]) -> None:
    _default._recorder.set_listeners(tuple(listeners))


class Recording:
    """Starts at once, in memory. It gets the regions of the process's manager and of C."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._recorder = _core.Recorder(True)
        self._recorder.manager = _default
        checked = Settings({**settings, "output": None})
        self._run = ProfilingRun(self._recorder, checked, is_session=True)
        self._listeners = self._recorder.listeners or ()
        _set_listeners((*(_default._recorder.listeners or ()), *self._listeners))

    def region(self, name: str, functions: list[Any] | None) -> AbstractContextManager[object]:
        return self._recorder.region(name, functions)

    def tracing(self, only_user_code: bool) -> AbstractContextManager[None]:
        # The cell has its region already.
        return trace_block(self._recorder, True, None, "__main__.<module>", only_user_code)

    def end(self, *, has_failed: bool) -> ProfilingResults:
        _set_listeners(it for it in _default._recorder.listeners or () if it not in self._listeners)
        results = self._run._end(verbose=False, return_results=True, alone=has_failed)
        assert results is not None
        return results


def with_cell_sources(results: ProfilingResults, numbers: Mapping[str, int]) -> ProfilingResults:
    """Names the cells `In[3]`, and gives sampled lines their text, which is in no file."""
    tables = results._tables
    if not tables or not any(map(tables.sizes.get, ("frames", "source_lines"))):
        return results
    document = results._document()
    for name in document.tables.keys() & {"frames", "source_lines"}:
        for row in document.tables[name]:
            if (file := row["file"].decode(errors="replace")) in numbers:
                text = linecache.getline(file, int(row["line"])).rstrip("\n")
                row["text"] = text.encode(errors="backslashreplace")
                row["file"] = f"In[{numbers[file]}]".encode()
    return ProfilingResults([document.image(tables.source.path)])
