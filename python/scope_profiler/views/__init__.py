"""What is shown of a profile, for any renderer."""
