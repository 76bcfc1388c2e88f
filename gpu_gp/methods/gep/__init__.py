"""Gene expression programming, with random numerical constants."""
