"""What a profile's numbers mean."""
