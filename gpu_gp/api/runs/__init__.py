"""Carrying runs out: one seed, its folder, and many seeds here or elsewhere."""
