"""What the main thread of each rank did: its work and its waiting. Findings build on this."""
