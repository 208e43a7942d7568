"""Settings as objects and as TOML files, and which of them wins."""

from __future__ import annotations

import os
import sys

from .. import _core
from ..base.optional import require
from .settings import OUTPUT_KEYWORDS, SETTINGS, reject_unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import Any, ClassVar

# Other spellings of settings: by a group's name and then a member's, the keyword.
GROUPS: dict[str, dict[str, str]] = {}


def _names() -> tuple[str, ...]:
    return (*SETTINGS, *GROUPS)


def _reject_unknown(names: Iterable[str], known: Collection[str]) -> None:
    """Without the extension the modules' keywords are not known, and the program must run on."""
    if _core.CAN_RECORD:
        reject_unknown(names, known)


class Options:
    """Like a dataclass whose fields are all None at first. dataclasses is slow to import."""

    _group: ClassVar[str]

    def _fields(self) -> Collection[str]:
        return GROUPS[self._group]

    def __init__(self, **values: Any) -> None:
        _reject_unknown(values, self._fields())
        vars(self).update(dict.fromkeys(self._fields()), **values)

    def __setattr__(self, name: str, value: Any) -> None:
        _reject_unknown([name], self._fields())
        vars(self)[name] = value

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self._given().items())
        return f"{type(self).__name__}({given})"


class ProfilingOptions(Options):
    """The settings of setup() and session(), and their groups."""

    def _fields(self) -> Collection[str]:
        return [name for name in _names() if name != "output"]

    def to_kwargs(self) -> dict[str, Any]:
        """The settings that are set, with the groups spelled out."""
        return _flatten(self._given())


def _flatten(settings: dict[str, Any]) -> dict[str, Any]:
    flat = {name: value for name, value in settings.items() if name not in GROUPS}
    for group, names in GROUPS.items():
        members = settings.get(group)
        members = members._given() if isinstance(members, Options) else members
        if members is not None and not isinstance(members, dict):
            raise TypeError(f"{group} must be a group of settings, not {members!r}")
        reject_unknown(members or (), names, f"{group}.")
        for member, value in (members or {}).items():
            if flat.get(names[member]) is not None:
                raise ValueError(f"{names[member]} and {group}.{member} are the same; set only one")
            flat[names[member]] = value
    return flat


def load_toml(path: str) -> dict[str, Any]:
    """Raises OSError or ValueError."""
    package = "tomllib" if sys.version_info >= (3, 11) else "tomli"
    try:
        with open(path, encoding="utf-8-sig") as file:
            return dict(require(package, "reading TOML").loads(file.read()))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8, which TOML must be; save it as that") from None


def _point_out_strays(document: dict[str, Any], path: str) -> None:
    """Beside [profiling] the file may be another program's, whose keys can look like ours."""
    for key in document:
        if key != "profiling" and key.lower() == "profiling":
            raise ValueError(f"write [{key}] as [profiling]")
        if key in _names() and "profiling" in document:
            _core.warn(f"{key} in {path} is ignored, since it is not under [profiling]")


def _read_toml(path: str) -> dict[str, Any]:
    """The table [profiling], or without one the whole file."""
    try:
        document = load_toml(path)
        _point_out_strays(document, path)
        table = document.get("profiling", document)
        if not isinstance(table, dict):
            raise TypeError("profiling must be a table")
        _reject_unknown(table, _names())
        return _flatten(table)
    except (OSError, ValueError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ValueError(f"cannot use the settings in {path}: {cause}") from None


def resolve(
    options: ProfilingOptions | None,
    config_path: str | os.PathLike[str] | None,
    keywords: dict[str, Any],
    parameters: Iterable[str] = (),
) -> dict[str, Any]:
    """Keywords win over options, and those over the file. `parameters` are the caller's other
    keywords, to suggest for a mistyped one."""
    if options is not None and not isinstance(options, ProfilingOptions):
        raise TypeError(f"options must be a ProfilingOptions, not {options!r}")
    _reject_unknown(keywords, (*_names(), "options", "config_path", *parameters))
    settings: dict[str, Any] = {}
    for layer in (
        {} if config_path is None else _read_toml(os.fsdecode(config_path)),
        options.to_kwargs() if options else {},
        _flatten(keywords),
    ):
        given = {key: value for key, value in layer.items() if value is not None or key == "output"}
        if "output" in given or ("output" in settings and given.keys() & set(OUTPUT_KEYWORDS)):
            settings = {key: settings[key] for key in settings if key not in OUTPUT_KEYWORDS}
        settings |= given
    return settings
