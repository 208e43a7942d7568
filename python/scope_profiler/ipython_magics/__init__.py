"""`%load_ext scope_profiler.ipython_magics`. docs/tools.md describes the magics."""

from __future__ import annotations

from typing import Any


def load_ipython_extension(shell: Any) -> None:
    from .cell import prepare_call
    from .magics import ScopeMagics

    shell.register_magics(ScopeMagics)
    if prepare_call not in shell.input_transformers_post:
        shell.input_transformers_post.append(prepare_call)
