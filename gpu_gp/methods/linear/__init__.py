"""Linear GP on a register machine.

Listings are lowered straight to packed entries, not to trees, because registers share values.
Integers have no NaN, so a division by zero sets a flag that makes the program invalid.
"""
