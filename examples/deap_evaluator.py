"""An ordinary DEAP program on the 11-multiplexer, scored by gpu-gp.

Prints:
    512 of 2048 cases wrong
"""

import operator
import random

from deap import algorithms, base, creator, gp, tools

import gpu_gp


def if_then_else(condition, yes, no):
    return yes if condition else no


primitives = gp.PrimitiveSet("main", 11, "IN")
primitives.addPrimitive(operator.and_, 2)
primitives.addPrimitive(operator.or_, 2)
primitives.addPrimitive(operator.not_, 1)
primitives.addPrimitive(if_then_else, 3)

creator.create("Errors", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Errors)

toolbox = base.Toolbox()
toolbox.register("select", tools.selTournament, tournsize=7)
toolbox.register("mate", gp.cxOnePoint)
toolbox.register("grow", gp.genGrow, min_=0, max_=2)
toolbox.register("mutate", gp.mutUniform, expr=toolbox.grow, pset=primitives)

# These lines are all that gpu-gp adds: DEAP's `map` hands over a whole generation at once.
evaluator = gpu_gp.Evaluator("mux11")
toolbox.register("evaluate", evaluator.losses)
toolbox.register("map", lambda losses, trees: [(loss,) for loss in losses(trees)])


def evolve(seed):
    random.seed(seed)
    trees = [creator.Individual(gp.genFull(primitives, 2, 4)) for _ in range(300)]
    trees, _ = algorithms.eaSimple(trees, toolbox, cxpb=0.8, mutpb=0.1, ngen=15, verbose=False)
    return min(tree.fitness.values[0] for tree in trees)


if __name__ == "__main__":
    print(f"{evolve(seed=1):.0f} of 2048 cases wrong")
