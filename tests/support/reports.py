"""Jobs for the tests of the report, and its pages as they are without JavaScript."""

import base64
import gzip
import json
from html.parser import HTMLParser
from pathlib import Path

from support.constructed import Job

ODD_NAMES = ["</script><b>", "$x_1$", "[red]", "=1+1", "a;b", "a/b", "温度", "&lt;%{y}<br>", "7"]


def solver(size=4, precond="precond"):
    """Ten steps of 61 ms, in which rank 2 takes four times as long as the others in `precond`."""
    job = Job(size)
    job.metadata |= {"command": "./solver", "num_nodes": 1}
    for _ in range(10):
        with job.region("step"):
            job.work("matvec", 21)
            job.work(precond, [40 if rank == 2 else 10 for rank in range(size)])
            job.collective()
    return job


class Page(HTMLParser):
    """By section: its `text`, its tables' `rows`, a tree's `depths`, and its packed `data`."""

    def __init__(self, file="report.html"):
        super().__init__()
        self.text, self.rows, self.data, self.links = {}, {}, {}, []
        self.depths = {}
        self._section, self._script, self._is_in_cell = "header", None, False
        self.feed(Path(file).read_text())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.links += [attributes[name] for name in ("href", "src") if name in attributes]
        if tag == "section":
            self._section = attributes["id"]
        elif tag in ("script", "style"):
            self._script = attributes
        elif tag == "tr":
            self.rows.setdefault(self._section, []).append([])
            if "aria-level" in attributes:
                self.depths.setdefault(self._section, []).append(int(attributes["aria-level"]) - 1)
        elif tag in ("td", "th"):
            self.rows[self._section][-1].append("")
            self._is_in_cell = True

    def handle_endtag(self, tag):
        self._script = None
        self._is_in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self._script == {"type": "application/gzip"}:
            unpacked = json.loads(gzip.decompress(base64.b64decode(data)))
            self.data.setdefault(self._section, []).append(unpacked)
        elif self._script is None:
            self.text[self._section] = self.text.get(self._section, "") + data
            if self._is_in_cell:
                self.rows[self._section][-1][-1] += data

    def row(self, section, name):
        """The first of that name, without the name."""
        return next(row[1:] for row in self.rows[section] if row[0] == name)
