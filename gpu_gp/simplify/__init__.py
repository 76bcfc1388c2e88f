"""Finding a smaller tree that gives the same answers."""
