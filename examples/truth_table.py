"""From a truth table in arrays to a proved circuit, a saved model and Verilog.

Prints:
    proved: True
    5 gates
    [[0 1]]
    module model(x0, x1, x2, y0, y1);
"""

import tempfile
from itertools import product

import numpy as np

import gpu_gp

X = np.array(list(product([0, 1], repeat=3)))
full_adder = np.column_stack([X.sum(axis=1) % 2, X.sum(axis=1) // 2])

with tempfile.TemporaryDirectory() as folder:
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X, full_adder), seed=1, out=folder)
    model = gpu_gp.load(folder)

print(f"proved: {result.proved}")
print(f"{result.gates} gates")
print(model.predict([[1, 0, 1]]))
print(model.export("verilog").splitlines()[1])
