"""The numbers behind each chart, for any front end: the report, the plots and their data files."""
