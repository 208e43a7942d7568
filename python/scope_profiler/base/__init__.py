"""What every folder shares: errors, numbers as text, filters and output files."""
