"""The sections of a run's page, a module each.

A section is a function from a Run to a Section. It returns None if it does not apply to such a run,
and raises NoDataError with the reason if the run lacks its data. run_page.py lists them.
"""
