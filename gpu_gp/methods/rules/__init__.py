"""A supervised learning classifier system, which scores whole batches of rules at once."""
