"""Signatures for families of functions that share most of their parameters, in varying order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, Signature
from typing import Any, TypeVar

Options = dict[str, Any]
Result = TypeVar("Result")

REQUIRED = Parameter.empty


def takes(
    usual: Mapping[str, Any], *names: str, **defaults: Any
) -> Callable[[Callable[[Options], Result]], Callable[..., Result]]:
    """Gives a function these parameters, and passes it their values by name.

    `names` are separated by spaces, and those after `*` are keywords only. A default is that in
    `defaults`, or else in `usual`, or else None.
    """
    kinds = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
    parameters = [
        Parameter(name, kind, default=defaults.get(name, usual.get(name)))
        for kind, part in zip(kinds, " ".join(names).split("*"), strict=False)
        for name in part.split()
    ]
    signature = Signature(parameters)

    def decorate(function: Callable[[Options], Result]) -> Callable[..., Result]:
        @wraps(function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def call(*arguments: Any, **keywords: Any) -> Result:
            try:
                bound = signature.bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            bound.apply_defaults()
            return function(bound.arguments)

        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate
