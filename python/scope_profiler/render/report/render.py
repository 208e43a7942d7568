"""A page as one HTML text, with all that it needs inside."""

from __future__ import annotations

import base64
import gzip
import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ..._core import VERSION
from ...base.optional import require
from ...base.terminal import printable
from . import blocks
from .blocks import Chart, Page

_HERE = Path(__file__).parent
_PURPOSE = "the HTML report"


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _packed_json(data: Any) -> str:
    return _packed(json.dumps(data, separators=(",", ":"), allow_nan=False))


def _plotly() -> Any:
    require("plotly", _PURPOSE)
    return import_module("plotly.offline")


@cache
def _packed_plotly() -> str:
    return _packed(_plotly().get_plotlyjs())


def _spelled_out(value: Any) -> Any:
    """Control characters would be invisible, or turn the text around them."""
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Any:
    jinja2 = require("jinja2", _PURPOSE)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spelled_out,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        packed=_packed_json, duration=blocks.duration, percent=blocks.percent
    )
    environment.globals["asset"] = lambda name: (_HERE / "assets" / name).read_text("utf-8")
    return environment


def require_packages(*, charts: bool) -> None:
    """Before the long work."""
    _environment()
    if charts:
        require("plotly", _PURPOSE)


def render(page: Page, *, charts_cdn: bool) -> str:
    plotly = plotly_url = None
    if any(isinstance(block, Chart) for section in page.sections for block in section.blocks):
        if charts_cdn:
            plotly_url = f"https://cdn.plot.ly/plotly-{_plotly().get_plotlyjs_version()}.min.js"
        else:
            plotly = _packed_plotly()
    template = _environment().get_template("page.html")
    html: str = template.render(page=page, version=VERSION, plotly=plotly, plotly_url=plotly_url)
    return html
