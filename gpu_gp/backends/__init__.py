"""The evaluator: backends that reduce packed programs to counts, losses, outputs or derivatives.

`cuda` runs a kernel that is specialised by value type, by result and, on numbers, by one of three
sets of operations. A warp runs one program over a tile of 8192 bits or up to 256 rows. `cpu` runs
the same programs as vector code, and `numpy` is the reference for both.
"""
