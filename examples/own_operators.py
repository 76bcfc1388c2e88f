"""A selection and a mutation written in plain Python.

Prints:
    0 errors after 9 generations
"""

import numpy as np

import gpu_gp


def truncation(population, count, rng):
    """Any of the best twentieth; the smaller wins a tie."""
    ranked = np.lexsort((population.sizes, population.losses))
    return rng.choice(ranked[: len(population) // 20], count)


def branch(tree, rng):
    """Half of the time, put a node under a new `if`; otherwise use a built-in mutation."""
    if rng.random() < 0.5:
        return gpu_gp.subtree_mutation(tree, rng)
    node = rng.integers(len(tree))
    test, other = rng.choice(tree.inputs, 2)
    return tree.replace(node, f"if({test}, {tree.subtree(node)}, {other})")


result = gpu_gp.run("mux11", seed=1, selection=truncation, mutation=branch)
print(f"{result.errors} errors after {result.generations} generations")
