"""Switches the recording of a running job off, for its ranks on this node.

Regions that are open go on being timed. The job is not interrupted.
"""

import argparse

from .switch import add_arguments, switch

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> int:
    return switch(arguments, "off")
