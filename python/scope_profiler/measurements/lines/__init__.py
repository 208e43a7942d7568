"""The times of single lines of Python: --line-profile."""
