"""Regions' times on GPUs, and the devices' load and memory: --gpu."""

from .quantities import QUANTITIES as QUANTITIES
