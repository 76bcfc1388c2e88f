"""The `deap` preset beside DEAP itself, and the DEAP example beside plain DEAP. Takes 3 minutes."""

import operator
import random
import sys
from pathlib import Path
from statistics import median

import numpy as np
from common import timed
from deap import algorithms, base, creator, gp, tools

import gpu_gp

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import deap_evaluator as example

SEEDS = range(1, 101)


def plain_evaluation(primitives, address_bits):
    inputs = address_bits + 2**address_bits
    rows = [[bool(case >> i & 1) for i in range(inputs)] for case in range(2**inputs)]
    targets = [row[address_bits + case % 2**address_bits] for case, row in enumerate(rows)]

    def errors(tree):
        function = gp.compile(tree, primitives)
        return (sum(function(*row) != target for row, target in zip(rows, targets, strict=True)),)

    return errors


def deap_toolbox():
    primitives = gp.PrimitiveSetTyped("main", [bool] * 6, bool)
    functions = {operator.and_: 2, operator.or_: 2, operator.not_: 1, example.if_then_else: 3}
    for function, arity in functions.items():
        primitives.addPrimitive(function, [bool] * arity, bool)
    primitives.addTerminal(False, bool)
    primitives.addTerminal(True, bool)
    toolbox = base.Toolbox()
    toolbox.register("tree", gp.genHalfAndHalf, primitives, 2, 4)
    toolbox.register("evaluate", plain_evaluation(primitives, 2))
    sizes = {"fitness_size": 3, "parsimony_size": 1.1}
    toolbox.register("select", tools.selDoubleTournament, fitness_first=True, **sizes)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("full", gp.genFull, min_=2, max_=4)
    toolbox.register("mutate", gp.mutUniform, expr=toolbox.full, pset=primitives)
    for variation in "mate", "mutate":
        toolbox.decorate(variation, gp.staticLimit(operator.attrgetter("height"), 5))
    return toolbox


def deap_run(toolbox, seed, curves):
    """Like ours, it stops at the first generation that holds a solution."""
    random.seed(seed)
    trees, means = [creator.Individual(toolbox.tree()) for _ in range(500)], []
    for generation in range(26):
        trees, _ = algorithms.eaSimple(trees, toolbox, 0.5, 0.1, min(generation, 1), verbose=False)
        errors = [tree.fitness.values[0] for tree in trees]
        means.append(np.mean(errors))
        if min(errors) == 0:
            break
    curves.append((min(errors) == 0, means))


def our_run(seed, curves):
    result = gpu_gp.run("mux6", preset="deap", seed=seed)
    curves.append((result.solved, [row.population.mean for row in result.history]))


def mean_and_error(runs, generation):
    right = [64 - means[generation] for _, means in runs if len(means) > generation]
    return np.mean(right), np.std(right) / len(right) ** 0.5


def preset():
    theirs, ours, toolbox = [], [], deap_toolbox()
    our_run(0, [])
    their_time = median(timed(deap_run, toolbox, seed, theirs) for seed in SEEDS)
    our_time = median(timed(our_run, seed, ours) for seed in SEEDS)
    print(f"mux6, {len(SEEDS)} seeds: {their_time * 1000:.0f} ms in DEAP, {our_time * 1000:.1f} ms")
    print(f"  here, {their_time / our_time:.0f}x")
    print(f"  solved: DEAP {sum(run[0] for run in theirs)}, gpu-gp {sum(run[0] for run in ours)}")
    for generation in range(0, 26, 5):
        a, b = ("{:.2f} +- {:.2f}".format(*mean_and_error(x, generation)) for x in (theirs, ours))
        print(f"  mean cases right in generation {generation}: DEAP {a}, gpu-gp {b}")


def evaluator_example():
    example.evolve(0)
    fast = [timed(example.evolve, seed) for seed in range(1, 4)]
    example.toolbox.register("map", map)
    example.toolbox.register("evaluate", plain_evaluation(example.primitives, 3))
    plain = [timed(example.evolve, seed) for seed in range(1, 4)]
    ratio = median(map(operator.truediv, plain, fast))
    print(f"example: {median(plain):.1f} s plain, {median(fast):.2f} s scored here, {ratio:.0f}x")


if __name__ == "__main__":
    preset()
    evaluator_example()
