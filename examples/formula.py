r"""From measurements to a formula, a prediction and LaTeX.

Prints:
    0.5*x0*x1^2
    [9.]
    y = 0.5 \cdot x_{0} \cdot {x_{1}}^{2}
"""

import numpy as np

import gpu_gp

mass, speed = np.random.default_rng(1).uniform(1, 5, (2, 100))
problem = gpu_gp.Problem.from_arrays(np.column_stack([mass, speed]), mass * speed**2 / 2)
result = gpu_gp.run(problem, seed=1)

print(result.formula)
print(result.model.predict([[2, 3]]))
print(result.model.export("latex"))
