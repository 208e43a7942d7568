"""Where the CPU time goes, by line and function: --sample."""
