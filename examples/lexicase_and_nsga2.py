"""Epsilon-lexicase selection, and NSGA-II's front of loss against size, on Koza's quartic.

Prints:
    lexicase: R-square over 0.99: True
    nsga2: each larger formula on the front is better: True
"""

import numpy as np

import gpu_gp

x = np.linspace(-1, 1, 50)
problem = gpu_gp.Problem.from_arrays(x, x**4 + x**3 + x**2 + x)
options = {"preset": "koza", "population": 500, "generations": 20, "seed": 1}

result = gpu_gp.run(problem, selection="lexicase", downsample=0.5, **options)
print(f"lexicase: R-square over 0.99: {result.r2 > 0.99}")

losses = [each["loss"] for each in gpu_gp.run(problem, selection="nsga2", **options).front]
print(f"nsga2: each larger formula on the front is better: {all(np.diff(losses) < 0)}")
