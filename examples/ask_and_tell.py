"""A loop of your own, with islands, and a survival that keeps the best of parents and children.

Prints:
    found x**3 + x: True
"""

import numpy as np

import gpu_gp

x = np.linspace(-2, 2, 20)


def best_of_both(population, count, rng):
    return np.lexsort((population.sizes, population.losses))[:count]


evolution = gpu_gp.Evolution(["x"], population=400, islands=4, survival=best_of_both, seed=1)
while evolution.generation < 15:
    programs = evolution.ask()
    evolution.tell(abs(programs(x) - (x**3 + x)))
print(f"found x**3 + x: {np.isclose(evolution.best(3.0), 30)}")
