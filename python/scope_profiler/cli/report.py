"""Writes one HTML file that needs no network: the findings, and the views that show why.

Several profiles give a comparison with the first, their scaling, and a report of each beside it.
"""

from __future__ import annotations

import argparse
import webbrowser
from pathlib import Path

from ..analysis import TIMELINE_LIMIT
from ..base.terminal import printable, say
from ..render.report import write_report
from ..views.run import SCALINGS, SPEEDUP_FIELDS
from .common import CommandError, open_runs
from .filters import add_filters, add_line_filters
from .options import add_columns, options_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="profiles, or glob patterns")
    add("-o", "--output", default="report.html", metavar="FILE", help="default: %(default)s")
    add("--show", action="store_true", help="open it in the web browser")
    add("--no-charts", dest="has_charts", action="store_false", help="only text and tables")
    add("--charts-cdn", action="store_true", help="load plotly.js from the network: a smaller file")
    add("--start-time", type=float, metavar="SECONDS", help="where the timeline begins")
    add("--end-time", type=float, metavar="SECONDS", help="where it ends")
    help = f"trace single waits also in a timeline of over {TIMELINE_LIMIT:,} rows; takes longer"
    add("--timeline", action="store_const", const=True, help=help)
    add("--peak-flops", type=float, metavar="GFLOP/S", help="the roofline's top, for all ranks")
    add("--peak-bandwidth", type=float, metavar="GB/S", help="its slope")
    add_columns(parser.add_argument_group("the call tree").add_argument, "start")
    add_filters(parser)
    add_line_filters(parser)
    add = parser.add_argument_group("several profiles").add_argument
    help = "write only the comparison"
    add("--no-individual-reports", dest="individual_reports", action="store_false", help=help)
    add("--scaling", choices=SCALINGS, default="both", help="default: %(default)s")
    help = "the size that scaling is shown by first (default: what differs, ranks before threads)"
    add("--speedup-x", choices=("auto", *SPEEDUP_FIELDS), default="auto", help=help)


def run(arguments: argparse.Namespace) -> int:
    profiles = open_runs(arguments.files)
    options = options_of(arguments, max(results.num_ranks for results in profiles))
    try:
        written = write_report(profiles, arguments.output, options)
    except ImportError as error:
        raise CommandError(str(error)) from None
    for path in written:
        print(f"Wrote {printable(path)}", flush=True)
    if arguments.show and not webbrowser.open(Path(written[0]).absolute().as_uri()):
        say("found no web browser here; copy the file to where you have one")
    return 0
