"""A module for each format. Its `render(model)` returns the lines of the export."""
