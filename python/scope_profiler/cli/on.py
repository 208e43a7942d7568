"""Switches the recording of a running job on, for its ranks on this node.

A job that scope-launch --off started records nothing before that.
"""

import argparse

from .switch import add_arguments, switch

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> int:
    return switch(arguments, "on")
