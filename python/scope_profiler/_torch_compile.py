"""Lets torch.compile make of a program with regions the graphs that it makes of the bare one.

Compiled code has no calls left to time, so its regions record nothing, and the profile says so.
Dynamo has no public way to learn of a context manager, so two of its methods are extended.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from copy import copy
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from . import _core
from ._lifecycle import Lifecycle
from ._modes import compiled_away
from ._selection import Library, RegionFactory

# What Dynamo has met. Its code can hold only constants, so it has their indices.
_met: list[Any] = []


def _leave_out(region: _core.ProfileRegion) -> None:
    if region not in compiled_away:
        compiled_away[region] = note = (
            "regions inside code that torch.compile has compiled are not recorded, "
            f"such as {region.region_name!r}"
        )
        if region._would_record():
            _core.report(region._recorder, note)


class _Untimed:
    """Takes a region's place where a graph break has cut its `with` block into pieces."""

    def __init__(self, index: int) -> None:
        self._index = index

    def __enter__(self) -> Any:
        return _met[self._index]

    def __exit__(self, *exception: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(_met[self._index], name)


def _find_region(find: Callable[..., Any], *args: Any, **keywords: Any) -> _core.ProfileRegion:
    """The arguments are Dynamo's. Peeking adds no guard, so another name compiles nothing anew."""
    name = args[0] if args else keywords["region_name"]
    if hasattr(type(name), "peek_value") and not name.is_realized():
        return find(name.peek_value())  # type: ignore[no-any-return]
    return find(name.as_python_constant() if name.is_python_constant() else "<computed name>")  # type: ignore[no-any-return]


def _region_finder(value: Any) -> Callable[..., _core.ProfileRegion | None] | None:
    """For a callable of ours that gives a `with` block: what finds that block's region."""
    if value is _Untimed:
        return partial(_find_region, _met.__getitem__)
    if type(value) is RegionFactory:
        return lambda **metadata: value._region
    if type(value) is BuiltinMethodType and type(value.__self__) is _core.Recorder:
        return partial(_find_region, value) if value.__name__ == "region" else None
    if type(value) is MethodType and value.__func__ is Library.region:
        return partial(_find_region, value)
    if type(value) is MethodType and issubclass(type(value.__self__), Lifecycle):
        return (lambda **metadata: None) if value.__name__ == "metadata" else None
    return None


def _needs_unwrapping(function: Any) -> bool:
    """Dynamo finds the way into a plain function by itself. A module must stay behind a graph
    break, since older releases would guard our wrapper as if it were the module."""
    if isinstance(function, FunctionType):
        return hasattr(function, "_torchdynamo_inline")
    return not isinstance(function._profiled_function, sys.modules["torch"].nn.Module)


def _define_block() -> Any:
    from torch._dynamo.variables.constant import ConstantVariable
    from torch._dynamo.variables.ctx_manager import ContextWrappingVariable

    class Block(ContextWrappingVariable):  # type: ignore[misc]
        """A region, or with None a block that has only metadata."""

        def __init__(self, region: _core.ProfileRegion | None, **options: Any) -> None:
            if region not in _met:
                _met.append(region)
            super().__init__(target_values=[_met.index(region)], **options)

        def enter(self, tx: Any) -> Any:
            if region := _met[self.target_values[0]]:
                _leave_out(region)
            return self

        def exit(self, tx: Any, *exception: Any) -> Any:
            return ConstantVariable.create(None)

        def module_name(self) -> str:
            return __name__

        def fn_name(self) -> str:
            return _Untimed.__name__

    return Block


def _teach_blocks() -> None:
    from torch._dynamo.guards import GuardBuilder
    from torch._dynamo.variables.builder import VariableBuilder
    from torch._dynamo.variables.misc import LambdaVariable
    from torch._dynamo.variables.user_defined import UserDefinedObjectVariable

    block, wrap_others = _define_block(), VariableBuilder._wrap

    def block_maker(find: Callable[..., Any], **options: Any) -> Any:
        return LambdaVariable(lambda *args, **keywords: block(find(*args, **keywords)), **options)

    class LibraryVariable(UserDefinedObjectVariable):  # type: ignore[misc]
        def var_getattr(self, tx: Any, name: str) -> Any:
            if name == "region":
                return block_maker(partial(_find_region, self.value.region))
            return super().var_getattr(tx, name)

    def wrap(builder: Any, value: Any) -> Any:
        if type(value) is _core.ProfiledFunction and _needs_unwrapping(value):
            function, source = _bare(value, builder.source)
            return VariableBuilder(builder.tx, source)(function)
        if type(value) is _core.ProfileRegion:
            variable = block(value, source=builder.source)
        elif type(value) is _Untimed:
            variable = block(_met[value._index], source=builder.source)
        elif type(value) is Library:
            variable = LibraryVariable(value, source=builder.source)
        elif find := _region_finder(value):
            variable = block_maker(find, source=builder.source)
        else:
            return wrap_others(builder, value)
        is_callable = type(value) in (type, BuiltinMethodType, MethodType)
        builder.install_guards(GuardBuilder.ID_MATCH if is_callable else GuardBuilder.TYPE_MATCH)
        return variable

    VariableBuilder._wrap = wrap


def _bare(function: Any, source: Any) -> tuple[Any, Any]:
    """The function under our decorators, and Dynamo's way to it."""
    from torch._dynamo.source import AttrSource

    while type(function) is _core.ProfiledFunction:
        _leave_out(function._profiled_region)
        function = function._profiled_function
        source = source and AttrSource(source, "_profiled_function")
    return function, source


def _teach_functions() -> None:
    """Dynamo takes a decorated function for the bare one, and binds its arguments to inline it.
    The guards that it then makes for default values work only on a real function."""
    from torch._dynamo.variables.functions import UserFunctionVariable

    bind_others = UserFunctionVariable.bind_args

    def bind_args(variable: Any, *args: Any, **keywords: Any) -> Any:
        if type(variable.fn) is _core.ProfiledFunction:
            variable = copy(variable)
            # Older releases read `source` itself.
            source = getattr(variable, "get_source", lambda: variable.source)()
            variable.fn, variable.source = _bare(variable.fn, source)
            variable.get_source = lambda: variable.source
        return bind_others(variable, *args, **keywords)

    UserFunctionVariable.bind_args = bind_args


def adapt_dynamo() -> None:
    try:
        _teach_functions()
        _teach_blocks()
    except (ImportError, AttributeError) as error:
        _core.warn(f"calls under this version of torch.compile may be missing: {error}")
