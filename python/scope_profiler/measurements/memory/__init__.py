"""Who allocates memory and who holds it: --memory."""

from .findings import findings as findings
from .quantities import QUANTITIES as QUANTITIES
