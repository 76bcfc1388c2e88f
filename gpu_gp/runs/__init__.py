"""A run from its options to its result, for one seed or many."""
