"""Where the CPU time goes, by line and function: --sample."""

from .findings import refine_findings as refine_findings
from .quantities import QUANTITIES as QUANTITIES
