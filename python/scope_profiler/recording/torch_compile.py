"""Lets torch.compile make of a program with regions the graphs that it makes of the bare one.

Compiled code has no calls left to time, so its regions record nothing, and the profile says so.
Dynamo has no public way to learn of a context manager, so three of its methods are extended.
A variable is what Dynamo knows of a Python value.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from types import BuiltinMethodType, FunctionType
from typing import Any

from .. import _core
from ..results.profile import ProfilingResults
from .modes import compiled_away
from .run import unwritten_run

# What Dynamo has met. Its code can hold only constants, so it has their indices.
_met: list[Any] = []


def _index(value: Any) -> int:
    if not any(it is value for it in _met):
        _met.append(value)
    return next(index for index, it in enumerate(_met) if it is value)


def _source(tx: Any, value: Any) -> Any:
    """Dynamo's way to a value, for its guards and its code."""
    from torch._dynamo.source import AttrSource, GetItemSource

    return GetItemSource(AttrSource(tx.import_source(__name__), "_met"), _index(value))


def _variable(tx: Any, value: Any, source: Any = None) -> Any:
    from torch._dynamo.variables.builder import VariableBuilder

    return VariableBuilder(tx, source or _source(tx, value))(value)


def _constant(value: Any) -> Any:
    from torch._dynamo.variables.constant import ConstantVariable

    return ConstantVariable.create(value)


def _value(variable: Any) -> Any:
    return variable.as_python_constant() if variable.is_python_constant() else variable.value


def _name(variable: Any) -> Any:
    """Peeking adds no guard, so another name compiles nothing anew."""
    if hasattr(type(variable), "peek_value") and not variable.is_realized():
        return variable.peek_value()
    return variable.as_python_constant() if variable.is_python_constant() else "<computed name>"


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


@cache
def _block_class() -> Any:
    from torch._dynamo.source import AttrSource
    from torch._dynamo.variables.ctx_manager import ContextWrappingVariable
    from torch._dynamo.variables.misc import LambdaVariable

    class Block(ContextWrappingVariable):  # type: ignore[misc]
        """A region, or with None a block that is none. `given` is for `as`."""

        def __init__(self, region: Any, given: Any = None, **options: Any) -> None:
            super().__init__(target_values=[_index(region)], **options)
            self.given = given

        def enter(self, tx: Any) -> Any:
            if region := _met[self.target_values[0]]:
                _leave_out(region)
            return self if self.given is None else self.given

        def exit(self, tx: Any, *exception: Any) -> Any:
            return _constant(None)

        def var_getattr(self, tx: Any, name: str) -> Any:
            region = _met[self.target_values[0]]
            methods = {
                "__enter__": partial(self.enter, tx),
                "__exit__": partial(self.exit, tx),
                "add_function": lambda func: _constant(None),
                "wrap": lambda func: self.enter(tx) and func,
            }
            if name in methods:
                return LambdaVariable(methods[name])
            return _variable(tx, getattr(region, name), AttrSource(_source(tx, region), name))

        def module_name(self) -> str:
            return __name__

        def fn_name(self) -> str:
            return _Untimed.__name__

    return Block


def _block(find: Callable[[Any], Any], region_name: Any, *args: Any, **options: Any) -> Any:
    return _block_class()(find(_name(region_name)))


def _guarded_answer(tx: Any, method: Callable[[], Any]) -> Any:
    """The code is compiled anew if the answer changes."""
    from torch._dynamo.source import CallFunctionNoArgsSource

    return _variable(tx, method(), CallFunctionNoArgsSource(_source(tx, method)))


# Each of the next functions takes the place of a call of `ours`. It gets Dynamo's translator, and
# the variables of the arguments.


def _named_block(ours: Any, tx: Any, owner: Any, /, *args: Any, **options: Any) -> Any:
    return _block(partial(ours, _value(owner)), *args, **options)


def _factory_block(ours: Any, tx: Any, factory: Any, /, **values: Any) -> Any:
    return _block_class()(_value(factory)._region)


def _metadata_block(ours: Any, tx: Any, manager: Any, /, **values: Any) -> Any:
    from torch._dynamo.variables.builder import SourcelessBuilder

    return _block_class()(None, SourcelessBuilder.create(tx, values))


def _empty_block(ours: Any, tx: Any, /, *args: Any, **options: Any) -> Any:
    return _block_class()(None)


def _nothing(ours: Any, tx: Any, /, *args: Any) -> Any:
    return _constant(None)


def _undecorated(
    ours: Any, tx: Any, recorder: Any, function: Any, name: Any, tags: Any, *args: Any, **more: Any
) -> Any:
    known = function.get_name() if hasattr(function, "get_name") else "<computed name>"
    tags = tags.as_python_constant() if tags.is_python_constant() else None
    _leave_out(_value(recorder).region(_name(name) or known, tags=tags))
    return function


def _call_now(ours: Any, tx: Any, /, *args: Any, **keywords: Any) -> Any:
    """For a call that only declares something, so that once is enough."""
    values = {key: _value(it) for key, it in keywords.items()}
    return _variable(tx, ours(*map(_value, args), **values))


def _ask(ours: Any, tx: Any, manager: Any) -> Any:
    return _guarded_answer(tx, partial(ours, _value(manager)))


def _call_later(ours: Any, tx: Any, /, *args: Any, **keywords: Any) -> Any:
    """Has the compiled code make the call after its graph, as Dynamo does for a print()."""
    if keywords:
        ours = partial(ours, **{key: _value(it) for key, it in keywords.items()})
    if not tx.export:
        tx.output.root_tx.debug_locals.append((_variable(tx, ours), list(args)))
    return _constant(None)


def _pause_later(ours: Any, tx: Any, manager: Any, is_paused: Any) -> Any:
    """Returns what the last such call has set, or else what the compiled code starts with."""
    states = [manager.var_getattr(tx, "_is_paused")] + [
        args[1]
        for function, args in tx.output.root_tx.debug_locals
        if getattr(function, "fn", None) is ours and args[0].value is manager.value
    ]
    is_known = is_paused.is_python_constant()
    wanted = _value(is_paused) if is_known else is_paused.evaluate_expr(tx.output)
    _call_later(ours, tx, manager, _constant(wanted))
    return _constant(_value(states[-1]))


def _finalize_later(ours: Any, tx: Any, /, *args: Any, **keywords: Any) -> Any:
    _call_later(ours, tx, *args, **keywords)
    return _variable(tx, ProfilingResults())


def _no_run(ours: Any, tx: Any, manager: Any, /, *args: Any, **settings: Any) -> Any:
    _core.warn(f"{ours.__name__}() starts no run inside torch.compile(fullgraph=True)")
    run = _variable(tx, unwritten_run(_value(manager)._recorder, None, ProfilingResults()))
    return _block_class()(None, run) if ours.__name__ == "session" else run


# By qualified name. Dynamo follows our other functions, until they call one of these.
_SUBSTITUTES: dict[str, Callable[..., Any]] = {
    "decorate": _undecorated,
    "register_opt_in_tag": _call_now,
    "Library.region": _named_block,
    "Lifecycle._set_paused": _pause_later,
    "Manager.define_region": _named_block,
    "Manager.get_all_regions": _ask,
    "Manager.get_region": _call_now,
    "Manager.instrument": _call_now,
    "Manager.library": _call_now,
    "Manager.metadata": _metadata_block,
    "Manager.recorded_regions": _ask,
    "Manager.region_factory": _call_now,
    "Manager.registered_regions": _ask,
    "RegionFactory.__call__": _factory_block,
}

# These do their whole job only behind a graph break, so they get one where that is allowed.
_FULLGRAPH_SUBSTITUTES: dict[str, Callable[..., Any]] = _SUBSTITUTES | {
    "Lifecycle.finalize": _finalize_later,
    "Lifecycle.reset": _call_later,
    "Lifecycle.session": _no_run,
    "Lifecycle.setup": _no_run,
    "Lifecycle.setup_from_env": _no_run,
    "Manager.tracing": _empty_block,
    "ProfilingRun.finalize": _finalize_later,
    "profile_mpi4py.__enter__": _nothing,
    "profile_mpi4py.__exit__": _nothing,
}


def _teach_calls() -> None:
    from torch._dynamo.variables.functions import UserFunctionVariable

    call_others = UserFunctionVariable.call_function

    def call_function(variable: Any, tx: Any, args: Any, kwargs: Any) -> Any:
        if str(getattr(variable.fn, "__module__", "")).startswith("scope_profiler."):
            substitutes = _FULLGRAPH_SUBSTITUTES if tx.output.root_tx.one_graph else _SUBSTITUTES
            if substitute := substitutes.get(variable.fn.__qualname__):
                return substitute(variable.fn, tx, *variable.self_args(), *args, **kwargs)
        return call_others(variable, tx, args, kwargs)

    UserFunctionVariable.call_function = call_function


def _built_in_substitute(tx: Any, value: Any) -> Callable[..., Any] | None:
    if value is _Untimed:
        return partial(_block, _met.__getitem__)
    if type(value) is BuiltinMethodType and type(value.__self__) is _core.Recorder:
        if value.__name__ == "is_active":
            return partial(_guarded_answer, tx, value)
        return partial(_block, value) if value.__name__ == "region" else None
    return None


def _needs_unwrapping(function: Any) -> bool:
    """Dynamo finds the way into a plain function by itself. A module must stay behind a graph
    break, since older releases would guard our wrapper as if it were the module."""
    if isinstance(function, FunctionType):
        return hasattr(function, "_torchdynamo_inline")
    return not isinstance(function._profiled_function, sys.modules["torch"].nn.Module)


def _teach_objects() -> None:
    from torch._dynamo.guards import GuardBuilder
    from torch._dynamo.variables.builder import VariableBuilder
    from torch._dynamo.variables.misc import LambdaVariable

    block, wrap_others = _block_class(), VariableBuilder._wrap

    def wrap(builder: Any, value: Any) -> Any:
        if type(value) is _core.ProfiledFunction and _needs_unwrapping(value):
            function, source = _bare(value, builder.source)
            return VariableBuilder(builder.tx, source)(function)
        if type(value) is _core.ProfileRegion:
            variable = block(value, source=builder.source)
        elif type(value) is _Untimed:
            variable = block(_met[value._index], source=builder.source)
        elif substitute := _built_in_substitute(builder.tx, value):
            variable = LambdaVariable(substitute, source=builder.source)
        else:
            return wrap_others(builder, value)
        is_callable = type(value) in (type, BuiltinMethodType)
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
        _teach_objects()
        _teach_calls()
    except (ImportError, AttributeError) as error:
        _core.warn(f"calls under this version of torch.compile may be missing: {error}")
