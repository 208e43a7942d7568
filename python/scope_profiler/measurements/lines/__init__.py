"""The times of single lines of Python: --line-profile."""

from .section import sections as sections

IS_OF_CODE = True
