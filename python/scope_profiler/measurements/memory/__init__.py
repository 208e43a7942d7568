"""Who allocates memory and who holds it: --memory."""

from .quantities import QUANTITIES as QUANTITIES
