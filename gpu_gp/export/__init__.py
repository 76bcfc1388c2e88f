"""What is kept of a model: its file, and its text for other tools."""
