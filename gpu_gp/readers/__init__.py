"""Users' files and arrays, as problems."""
