"""What a template or a constraint costs: the time of a run with it, over that of one without.

The runs have one thread and 120 generations, on 1,000 made-up noisy rows. Times are medians.
"""

from statistics import median

import numpy as np

import gpu_gp

OPTIONS = [
    {"increasing": "x0", "decreasing": "x1"},
    {"positive": True},
    {"require": "x3", "no_intercept": True},
    {"max_nesting": 1, "costs": "sin=5"},
    {"units": "x0=m,x1=s,x2=1,x3=s,y=m"},
    {"template": "x0*f(x1, x3) + g(x2)"},
    {"template": "x0*(exp(f(x1, x3)) + a*sin(b*x2) + c)"},
]


def seconds(problem, options, generations=120):
    fixed = {"generations": generations, "threads": 1, "backend": "cpu"}
    return median(gpu_gp.run(problem, seed=x, **fixed, **options).seconds for x in (1, 2, 3))


if __name__ == "__main__":
    x = (rng := np.random.default_rng(0)).uniform(0.5, 3, (4, 1000))
    y = x[0] * (np.exp(-x[1] / x[3]) + 1 + np.sin(2 * x[2]) / 2) + rng.normal(0, 0.05, 1000)
    problem = gpu_gp.Problem.from_arrays(x.T, y)
    seconds(problem, OPTIONS[0] | OPTIONS[-1], 1)  # loads the libraries
    plain = seconds(problem, {})
    for options in OPTIONS:
        print(f"{seconds(problem, options) / plain:.2f}x with {options}", flush=True)
