"""Turns the metadata of calls into the JSON that the recorder keeps."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from .. import _core

Annotation = tuple[bytes, dict[str, Any]] | None

_warned: set[str] = set()


def _warn_once(subject: str, cause: str) -> None:
    if subject not in _warned:
        _warned.add(subject)
        _core.warn(f"{subject} is left out: {cause}")


def _as_json_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)


_encode = json.JSONEncoder(separators=(",", ":"), default=_as_json_value).encode


def _annotation(recorder: _core.Recorder, values: Mapping[str, Any]) -> Annotation:
    """The current annotation, with these values added if they can be."""
    current = recorder.current_annotation()
    try:
        merged = {**current[1], **values} if current else {**values}
        text = _encode(merged).encode()
    except Exception as error:  # such as a list that contains itself
        _warn_once("metadata that JSON cannot hold", repr(error))
        return current
    if len(text) > _core.MAX_ANNOTATION:
        _warn_once("long metadata", f"a call can have {_core.MAX_ANNOTATION} bytes of it")
        return current
    return (text, merged) if merged else None


def describer(
    recorder: _core.Recorder,
    name: str,
    metadata: Mapping[str, Any] | Callable[..., Mapping[str, Any] | None],
) -> Callable[..., Annotation]:
    """What makes the annotation of a decorated function's call, from its arguments."""
    if not callable(metadata) and not isinstance(metadata, Mapping):
        raise TypeError(f"metadata must be a dict, or a function that returns one: {metadata!r}")

    def describe(*args: Any, **kwargs: Any) -> Annotation:
        try:
            values = metadata(*args, **kwargs) if callable(metadata) else metadata
        except Exception as error:
            _warn_once(f"the metadata of {name!r}", repr(error))
            values = None
        return _annotation(recorder, values or {})

    return describe


class Metadata:
    """Gives values to the calls that begin in a `with` block, and to its region if it has one."""

    def __init__(
        self,
        recorder: _core.Recorder,
        values: dict[str, Any],
        region: _core.ProfileRegion | None = None,
    ) -> None:
        self._recorder = recorder
        self._values = values
        self._region = region
        self._outer: list[tuple[Annotation] | None] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Metadata, (self._recorder, self._values, self._region)

    def __enter__(self) -> Any:
        recorder = self._recorder
        if recorder.is_active():
            self._outer.append((recorder.swap_annotation(_annotation(recorder, self._values)),))
        else:
            self._outer.append(None)
        return self._region.__enter__() if self._region else self._values

    def __exit__(self, *exception: object) -> None:
        if self._region:
            self._region.__exit__(*exception)
        if outer := self._outer.pop():
            self._recorder.swap_annotation(outer[0])
