"""Progress of long work, for someone who waits at a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from .terminal import printable

_PATIENCE_SECONDS = 1.0


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the work done since its last call.

    The bar appears on standard error after a second, if that is a terminal, and leaves no trace.
    """
    if not (sys.stderr.isatty() and find_spec("rich")):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(printable(description), total=total)
    start = time.monotonic()
    with ExitStack() as shown:

        def advance(amount: float) -> None:
            bar.advance(task, amount)
            if not bar.live.is_started and time.monotonic() - start > _PATIENCE_SECONDS:
                shown.enter_context(bar)

        yield advance
