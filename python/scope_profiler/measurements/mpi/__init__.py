"""The messages of MPI calls."""
