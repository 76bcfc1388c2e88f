"""A run from its options to its result, for one seed or many.

With several GPUs, a thread drives the caller's own card, since a card in exclusive mode admits only
one process. Each other card gets a process that sees it alone.
"""
