"""Even parity from and, or, nand and nor, with two automatically defined functions.

Prints:
    proved: True
    adf0(a, b)
    adf1(a, b, c)
"""

import gpu_gp

result = gpu_gp.run("parity7", functions="and,or,nand,nor", adfs=[2, 3], seed=1)
print(f"proved: {result.proved}")
for line in result.definitions.splitlines()[:-1]:
    print(line.partition(" = ")[0])
