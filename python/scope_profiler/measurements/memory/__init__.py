"""Who allocates memory and who holds it: --memory."""
