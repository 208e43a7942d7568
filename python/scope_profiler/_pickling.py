"""Pickles the extension's objects, so that they record in the process that unpickles them."""

from __future__ import annotations

import pickle
import sys
from _thread import _local
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any

from . import _core
from .recording.decorator import decorate
from .recording.tags import opt_in_tags, register_opt_in_tag

# `cloudpickle`: the function that this thread's cloudpickle is about to reduce, and its globals.
_asking = _local()


def reduce(value: Any) -> str | tuple[Any, ...]:
    if type(value) is _core.Recorder:
        return getattr, (value.manager, "_recorder")
    if type(value) is _core.ProfileRegion:
        opt_in = [tag for tag in value.tags if tag in opt_in_tags()]
        place = value.source_file, value.source_lineno
        return _region, (value._recorder, value.region_name, value.tags, opt_in, place)
    return _reduce_function(value, sys._getframe(1))


def _region(
    recorder: _core.Recorder,
    name: str,
    tags: tuple[str, ...],
    opt_in: list[str],
    place: tuple[str, int],
) -> _core.ProfileRegion:
    if opt_in:
        register_opt_in_tag(*opt_in)
    try:
        return recorder.region_at(name, tags or None, *place)
    except ValueError:  # this process has given it other tags
        return recorder.region_at(name, None, *place)


def class_for_pickler(function: _core.ProfiledFunction) -> type:
    """Cloudpickle would send the bare code of what passes for a function, so it gets the truth."""
    asker = sys._getframe(1).f_globals
    if "cloudpickle" not in asker.get("__name__", ""):
        return function._profiled_function.__class__
    _asking.cloudpickle = id(function), asker
    return type(function)


def _is_found_by_name(function: Any) -> bool:
    found = sys.modules.get(function.__module__) if hasattr(function, "__qualname__") else None
    for name in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is function


def _modules_sent_by_value(function: Any, caller: FrameType) -> list[str]:
    """Empty for a pickler that knows functions only by name."""
    asked_for, cloudpickle = vars(_asking).pop("cloudpickle", (None, None))
    if asked_for == id(function):
        return ["__main__", *cloudpickle.get("list_registry_pickle_by_value", list)()]
    pickler = caller.f_locals.get("self") if caller.f_globals is vars(pickle) else None
    is_dill = any(kind.__module__.startswith("dill.") for kind in type(pickler).__mro__)
    return ["__main__"] if is_dill and isinstance(function, FunctionType) else []


def _reduce_function(function: Any, caller: FrameType) -> str | tuple[Any, ...]:
    """By name wherever the bare function would be, and otherwise as that and its decorator."""
    by_value = _modules_sent_by_value(function, caller)
    module = f"{getattr(function, '__module__', '')}."
    if _is_found_by_name(function) and not any(module.startswith(f"{it}.") for it in by_value):
        return str(function.__qualname__)
    region = pickle.dumps(function._profiled_region)
    parts = function._profiled_function, region, function._profiled_options
    attributes = {name: it for name, it in vars(function).items() if name != "__wrapped__"}
    return _portable_decorator() if by_value else decorated, parts, attributes


def decorated(function: Any, pickled_region: bytes, options: tuple[Any, ...]) -> Any:
    region = pickle.loads(pickled_region)
    return decorate(region._recorder, function, region.region_name, None, *options)


def _portable_decorator() -> Callable[..., Any]:
    """A local function travels by value, so a worker without this package can run the bare one."""

    def decorated_if_possible(function, *others):  # type: ignore[no-untyped-def]
        try:
            module = __import__("scope_profiler._pickling", fromlist=["decorated"])
        except ImportError:
            return function
        return module.decorated(function, *others)

    return decorated_if_possible
