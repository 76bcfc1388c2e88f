"""Tree GP."""
