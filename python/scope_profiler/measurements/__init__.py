"""What is measured besides the times of regions. Each has a folder, and a line here."""
