"""What programs are scored on: cases, targets and loss.

Each Boolean target has a mask of the cases that matter, which also hides padding. Numeric rows are
padded with copies of the first, at weight 0. A built-in definition uses only bitwise operators, so
the same code gives the targets of a sample and the decision diagram for a proof.
"""
