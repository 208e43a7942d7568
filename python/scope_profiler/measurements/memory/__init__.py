"""Who allocates memory and who holds it: --memory."""

from .findings import findings as findings
from .quantities import QUANTITIES as QUANTITIES
from .section import FIGURES as FIGURES
from .section import sections as sections

IS_OF_CODE = True
