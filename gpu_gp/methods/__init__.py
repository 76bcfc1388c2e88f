"""The ways to search: each makes and varies genomes, and lowers them to programs."""
