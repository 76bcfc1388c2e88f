"""Runs as HTML: the report of a run folder, and results in a notebook."""
