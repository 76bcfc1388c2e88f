"""The public calls, which put a problem, a method and a backend together."""
