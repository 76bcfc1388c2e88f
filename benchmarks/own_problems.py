"""Own problems and selections beside DEAP, with the same settings.

`python benchmarks/own_problems.py cart|ant|lexicase|nsga2|parity [SEEDS]`. DEAP runs a seed on each
core. Times are those of all seeds, each run alone on its core for DEAP, and on all cores for us.
"""

import math
import operator
import os
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
from deap import algorithms, base, creator, gp, tools

import gpu_gp

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import cart_centring as cart

# DEAP's eaSimple with genHalfAndHalf, cxOnePoint, mutUniform and a limit on height.
SAME = {"preset": "deap", "max_depth": 17, "max_nodes": 4096, "mutation_rate": 0.2}
SAME |= {"min_initial_depth": 1, "max_initial_depth": 3}
SAME |= {"min_mutation_depth": 0, "max_mutation_depth": 2}


def with_deap(primitives, evaluate, select, weights, population, generations, seed):
    """Return the least loss seen, which is the mean of the fitness, or NSGA-II's first value."""
    random.seed(seed)
    creator.Fitness = type("Fitness", (base.Fitness,), {"weights": weights})
    vars(creator).pop("Individual", None)
    creator.create("Individual", gp.PrimitiveTree, fitness=creator.Fitness)
    toolbox, losses, is_nsga2 = base.Toolbox(), [], select is tools.selNSGA2

    def scored(tree):
        values = evaluate(gp.compile(tree, primitives))
        losses.append(sum(values) / len(values))
        return (losses[-1], len(tree)) if is_nsga2 else values

    toolbox.register("evaluate", scored)
    toolbox.register("select", select)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register(
        "mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=primitives
    )
    for variation in "mate", "mutate":
        toolbox.decorate(variation, gp.staticLimit(operator.attrgetter("height"), 17))
    trees = [creator.Individual(gp.genHalfAndHalf(primitives, 1, 3)) for _ in range(population)]
    algorithms.eaSimple(trees, toolbox, 0.5, 0.2, 0 if is_nsga2 else generations, verbose=False)
    for _ in range(generations * is_nsga2):
        trees = select(trees, population)
        children = algorithms.varAnd(tools.selTournamentDCD(trees, population), toolbox, 0.5, 0.2)
        for each in children:
            each.fitness.values = each.fitness.values or scored(each)
        trees += children
    return min(losses)


def pdiv(a, b):
    return a / b if b else 1.0


def arithmetic(inputs, *others):
    primitives = gp.PrimitiveSet("main", inputs)
    for function in operator.add, operator.sub, operator.mul, pdiv, *others:
        primitives.addPrimitive(function, 1 if function is abs else 2)
    return primitives


def greater(a, b):
    return 1.0 if a > b else -1.0


def seconds_to_centre(program):
    steps, step = 0, cart.STEP
    for x, v in cart.STARTS.T.tolist():
        for _ in range(cart.STEPS):
            x, v, steps = (
                x + step * v,
                v + (step / 2 if program(x, v) > 0 else -step / 2),
                steps + 1,
            )
            if x * x + v * v <= 0.01:
                break
    return (step * steps / cart.STARTS.shape[1],)


def cart_centring(is_ours, seed):
    if is_ours:
        options = SAME | {"parsimony": 1, "population": 500, "generations": 10}
        return gpu_gp.run(cart.problem, seed=seed, **options).loss
    (primitives := arithmetic(2, abs, greater)).addTerminal(-1.0)
    select = partial(tools.selTournament, tournsize=3)
    return with_deap(primitives, seconds_to_centre, select, (-1.0,), 500, 10, seed)


class Ant:
    """The simulator of DEAP's example, on a made-up trail with gaps."""

    def __init__(self):
        rng, place, heading, self.trail = random.Random(3), (0, 0), (0, 1), set()
        while len(self.trail) < 89:
            heading = rng.choice([heading] * 5 + [heading[::-1]])
            place = (place[0] + heading[0]) % 32, (place[1] + heading[1]) % 32
            self.trail |= {place} if rng.random() < 0.75 else set()

    def run(self, routine):
        self.row = self.column = self.moves = 0
        self.heading, self.food = 1, set(self.trail)
        while self.moves < 600:
            routine()
        return len(self.food)

    def ahead(self):
        down, right = (1, 0, -1, 0)[self.heading], (0, 1, 0, -1)[self.heading]
        return (self.row + down) % 32, (self.column + right) % 32

    def forward(self):
        if self.moves < 600:
            self.moves += 1
            self.row, self.column = place = self.ahead()
            self.food.discard(place)

    def left(self):
        if self.moves < 600:
            self.moves, self.heading = self.moves + 1, (self.heading - 1) % 4

    def right(self):
        if self.moves < 600:
            self.moves, self.heading = self.moves + 1, (self.heading + 1) % 4

    def if_food_ahead(self, yes, no):
        yes() if self.ahead() in self.food else no()


def in_turn(*actions):
    for action in actions:
        action()


def ant(is_ours, seed, **workers):
    ant = Ant()
    if is_ours:
        functions = [
            gpu_gp.Function(ant.if_food_ahead, lazy=True),
            ant.forward,
            ant.left,
            ant.right,
        ]
        functions.append(gpu_gp.Function(lambda a, b: None, "prog2"))
        functions.append(gpu_gp.Function(lambda a, b, c: None, "prog3"))
        problem = gpu_gp.Problem.from_fitness(
            lambda x: ant.run(x.function), [], functions, **workers
        )
        options = SAME | {
            "tournament_size": 7,
            "parsimony": 1,
            "population": 300,
            "generations": 40,
        }
        return gpu_gp.run(problem, seed=seed, **options).loss
    primitives = gp.PrimitiveSet("main", 0)
    primitives.addPrimitive(lambda *x: partial(ant.if_food_ahead, *x), 2, "if_food_ahead")
    for arity in 2, 3:
        primitives.addPrimitive(lambda *x: partial(in_turn, *x), arity, f"prog{arity}")
    for action in ant.forward, ant.left, ant.right:
        primitives.addTerminal(action)
    select = partial(tools.selTournament, tournsize=7)
    return with_deap(primitives, lambda x: (ant.run(x),), select, (-1.0,), 300, 40, seed)


def regression(selection, population, generations, is_ours, seed):
    X = np.random.default_rng(0).uniform(-2, 2, (100, 2))
    y = X[:, 0] ** 3 - X[:, 0] * X[:, 1] + np.sin(2 * X[:, 1])
    if is_ours:
        options = SAME | {"selection": selection, "functions": "add,sub,mul,pdiv"}
        options |= {"population": population, "generations": generations}
        return gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), loss="mae", seed=seed, **options).loss
    primitives, rows = arithmetic(2), np.column_stack([X, y]).tolist()
    primitives.addEphemeralConstant("number", partial(random.uniform, -1, 1))

    def errors(program):
        found = (abs(program(a, b) - target) for a, b, target in rows)
        return tuple(each if each < math.inf else 1e300 for each in found)

    select = tools.selNSGA2 if selection == "nsga2" else tools.selAutomaticEpsilonLexicase
    weights = (-1.0,) * (2 if selection == "nsga2" else len(y))
    return with_deap(primitives, errors, select, weights, population, generations, seed)


def timed(job, *arguments):
    began = perf_counter()
    return job(*arguments), perf_counter() - began


JOBS = {  # each with the loss that counts as a success
    "cart": (cart_centring, 2.35),
    "ant": (ant, 20),
    "lexicase": (partial(regression, "lexicase", 300, 10), 1.2),
    "nsga2": (partial(regression, "nsga2", 1000, 30), 1.0),
}


def main(name, count=10):
    seeds = range(1, int(count) + 1)
    if name == "parity":
        for seed in seeds:
            options = {"functions": "and,or,nand,nor", "adfs": "2,3", "time_limit": 60}
            run = gpu_gp.run("parity11", seed=seed, **options)
            print(f"seed {seed}: proved {run.proved}, {run.seconds:.1f} s", flush=True)
        return
    job, good_enough = JOBS[name]
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        found = {"DEAP": list(pool.map(partial(timed, job, False), seeds))}
    job(True, 0)  # compiles
    found["gpu-gp"] = [timed(job, True, seed) for seed in seeds]
    if name == "ant":
        found["with workers"] = [
            timed(partial(ant, workers=os.cpu_count()), True, x) for x in seeds
        ]
    for tool, runs in found.items():
        losses, seconds = zip(*runs, strict=True)
        ratio = sum(each for _, each in found["DEAP"]) / sum(seconds)
        print(
            f"{name}, {tool}: {sum(x <= good_enough for x in losses)} of {len(runs)} succeed, "
            f"median loss {median(losses):.3g}, {median(seconds):.3f} s a run, {ratio:.1f}x"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
