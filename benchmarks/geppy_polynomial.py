"""A run of GEP at the published setting for `polynomial`, beside geppy with the same operators."""

import math
import operator
import random
from statistics import fmean, median

import geppy
from common import timed
from deap import base, creator, tools

import gpu_gp

SEEDS = 5
POINTS = [-8.5013, -0.8696, 3.7181, 5.0878, -4.313, 1.9775, -8.767, -5.5617, -1.4234, 6.9014]
CASES = [(a, 2.718 * a * a + 3.1416 * a) for a in POINTS]


def make_toolbox():
    symbols = geppy.PrimitiveSet("main", input_names=["a"])
    for function in operator.add, operator.sub, operator.mul, operator.truediv:
        symbols.add_function(function, 2)
    symbols.add_rnc_terminal()
    creator.create("Fitness", base.Fitness, weights=(1,))
    creator.create("Individual", geppy.Chromosome, fitness=creator.Fitness)

    def fitness(individual):
        function = geppy.compile_(individual, symbols)
        try:
            total = sum(max(0, 25 - abs(100 * (function(a) - y) / y)) for a, y in CASES)
        except ArithmeticError:
            total = 0
        return (total + 1e-9 if math.isfinite(total) else 1e-9,)  # the wheel needs some weight

    box, draw = geppy.Toolbox(), lambda: random.uniform(-1, 1)
    box.register("gene", geppy.GeneDc, symbols, 6, draw, 10)
    box.register("individual", creator.Individual, box.gene, 2, operator.add)
    box.register("evaluate", fitness)
    box.register("select", tools.selRoulette)
    box.register("mut_symbols", geppy.mutate_uniform, pset=symbols, ind_pb=0.044, pb=1)
    box.register("mut_digits", geppy.mutate_uniform_dc, ind_pb=0.044, pb=1)
    box.register("mut_constants", geppy.mutate_rnc_array_dc, rnc_gen=draw, ind_pb=0.01, pb=1)
    for name in "is_transpose", "ris_transpose", "gene_transpose", "transpose_dc":
        box.register(f"mut_{name}", getattr(geppy, name), pb=0.1)
    for name, rate in ("one_point", 0.3), ("two_point", 0.3), ("gene", 0.1):
        box.register(f"cx_{name}", getattr(geppy, f"crossover_{name}"), pb=rate)
    return box


def run_geppy(box, seed, best):
    random.seed(seed)
    population, _ = geppy.gep_simple(
        [box.individual() for _ in range(50)], box, 1000, verbose=False
    )
    best.append(max(each.fitness.values[0] for each in population if each.fitness.valid))


if __name__ == "__main__":
    box, best = make_toolbox(), []
    theirs = median(timed(run_geppy, box, seed, best) for seed in range(SEEDS))
    gpu_gp.run("polynomial")  # compiles
    ours = median(timed(gpu_gp.run, "polynomial", seed=seed) for seed in range(SEEDS))
    print(f"geppy: {theirs:.2f} s a run, with a mean best fitness of {fmean(best):.1f}")
    print(f"gpu-gp: {ours * 1000:.0f} ms, {theirs / ours:.0f}x")
