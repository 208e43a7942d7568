"""Has torch.compile adapted once the program has imported it, which we must not do for it."""

import sys

from .. import _core

_is_waiting = True


def _adapt_if_imported() -> None:
    global _is_waiting
    builder = sys.modules.get("torch._dynamo.variables.builder")
    if _is_waiting and hasattr(builder, "SourcelessBuilder"):  # the last class that it defines
        _is_waiting = False
        from .torch_compile import adapt_dynamo

        adapt_dynamo()


def watch() -> None:
    _adapt_if_imported()
    if _is_waiting:
        find_spec = _core.import_watcher("torch._dynamo.", _adapt_if_imported)
        sys.meta_path.insert(0, type("TorchCompileWatcher", (), {"find_spec": find_spec})())
