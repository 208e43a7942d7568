"""Regions, runs and settings: what a program needs while it is profiled."""
