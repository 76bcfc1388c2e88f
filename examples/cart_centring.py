"""Koza's cart centring: push a cart left or right until it rests at the centre, all carts at once.

Prints:
    the carts are centred within 3 s on average: True
"""

import numpy as np

import gpu_gp

STARTS = np.random.default_rng(0).uniform(-0.75, 0.75, (2, 20))  # positions and velocities
STEP, STEPS = 0.02, 500


def seconds_to_centre(programs):
    update = {"x": f"x + {STEP}*v", "v": f"v + {STEP}*(output > 0) - {STEP / 2}"}
    start = {"x": STARTS[0], "v": STARTS[1]}
    steps, _ = programs.simulate(start, update, STEPS, until="x*x + v*v <= 0.01")
    return STEP * steps  # errors by case, whose mean is the loss


greater = gpu_gp.Primitive("greater", "2 * (a > b) - 1")
functions = ["add", "sub", "mul", "pdiv", "abs", greater]
problem = gpu_gp.Problem.from_fitness(
    seconds_to_centre, ["x", "v"], functions, constants=[-1], batch=True
)

if __name__ == "__main__":
    result = gpu_gp.run(problem, population=500, generations=10, seed=1)
    print(f"the carts are centred within 3 s on average: {result.loss < 3}")
