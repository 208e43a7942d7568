"""Reads profiles and journals. It knows the files, and nothing of what their numbers mean."""
