"""The sections of a run that text and JSON have, by the names that users choose them by."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import partial
from types import ModuleType

from ..measurements import MEASUREMENTS
from ..model.blocks import Section
from .findings import findings, overview
from .metadata import metadata
from .placement import placement
from .regions import regions, tree
from .run import Run
from .source import named_sources

Builder = Callable[[Run], Iterable[Section]]


def _measured(measurement: ModuleType, run: Run) -> Iterable[Section]:
    found: Iterable[Section] = measurement.sections(run.view, run.options)
    return found


def _builders(*, of_code: bool) -> dict[str, Builder]:
    return {
        it.__name__.rpartition(".")[2]: partial(_measured, it)
        for it in MEASUREMENTS
        if hasattr(it, "sections") and getattr(it, "IS_OF_CODE", False) == of_code
    }


# The measurements that tell of lines and functions, and those that tell of regions.
OF_CODE, OF_REGIONS = _builders(of_code=True), _builders(of_code=False)
SECTIONS: dict[str, Builder] = {
    "findings": findings,
    "overview": overview,
    "tree": tree,
    "regions": regions,
    **OF_CODE,
    **OF_REGIONS,
    "placement": placement,
    "metadata": metadata,
}


def sections_of(run: Run, names: Collection[str] = SECTIONS) -> list[Section]:
    """In their own order, and then the source of the regions that the options name."""
    builders = [build for name, build in SECTIONS.items() if name in names]
    return [section for build in (*builders, named_sources) for section in build(run)]
