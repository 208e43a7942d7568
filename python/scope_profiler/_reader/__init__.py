"""Reads the file with h5py and numpy. No part of a running job needs it."""
