"""The classes that users hold. Importing them needs neither numpy nor h5py."""
