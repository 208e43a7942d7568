"""Runs `scope-profiler` in this process, which saves starting Python."""

import contextlib
import io
import json

from support.harness import installed


class Shown(str):
    """Standard output. `errors` is standard error."""

    errors = ""

    @property
    def lines(self):
        """Without padding, rules and blank lines."""
        return [" ".join(line.split()) for line in self.splitlines() if line.strip("─ ")]

    @property
    def json(self):
        return json.loads(self)


def command(*words, status=0):
    """Checks the exit status, which may be any of a tuple."""
    main = installed("scope_profiler.cli").main
    output, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            found = main([str(word) for word in words])
        except SystemExit as error:
            found = error.code
    allowed = status if isinstance(status, tuple) else (status,)
    assert found in allowed, output.getvalue() + errors.getvalue()
    shown = Shown(output.getvalue())
    shown.errors = errors.getvalue()
    return shown
