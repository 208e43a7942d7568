"""Regions' times on GPUs, and the devices' load and memory: --gpu."""

from .findings import findings as findings
from .quantities import QUANTITIES as QUANTITIES
from .section import FIGURES as FIGURES
from .section import sections as sections
from .trace import call_arguments as call_arguments
from .trace import counter_tracks as counter_tracks
