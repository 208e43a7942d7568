"""Where the CPU time goes, by line and function: --sample."""

from .quantities import QUANTITIES as QUANTITIES
