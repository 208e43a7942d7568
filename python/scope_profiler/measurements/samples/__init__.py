"""Where the CPU time goes, by line and function: --sample."""

from .findings import refine_findings as refine_findings
from .quantities import QUANTITIES as QUANTITIES
from .section import FIGURES as FIGURES
from .section import sections as sections

IS_OF_CODE = True
