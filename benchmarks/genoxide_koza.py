"""The `koza` setting in genoxide. As a script, it solves mux11 once."""

import sys

import genoxide
from genoxide import gp

THREAD_MODES = {
    "serial": (False, False),
    "parallel scoring": (True, False),
    "parallel scoring and breeding": (True, True),
}


def run(address_bits, seed, generations, mode):
    scoring, breeding = THREAD_MODES[mode]
    problem = gp.boolean.Multiplexer(address_bits)
    genome = gp.Gp(problem.primitives())
    kinds = gp.SubtreeMutation(), gp.PointMutation(count=1), gp.HoistMutation(), gp.ShrinkMutation()
    search = genoxide.Ga(
        genome,
        population_size=4000,
        initial_genomes=genome.ramped_half_and_half(4000, seed),
        select=genoxide.DoubleTournament(7, 1.4),
        crossover=gp.SubtreeCrossover(),
        mutation=gp.Mutations(list(zip((0.5, 0.3, 0.1, 0.1), kinds, strict=True))),
        crossover_rate=0.9,
        mutation_rate=0.1,
        parallel_breeding=breeding,
        objective="minimize",
        seed=seed,
    )
    return search.run(problem, target=0, generations=generations, parallel=scoring)


if __name__ == "__main__":
    print(run(3, int(sys.argv[1]), 50, sys.argv[2]).best_genome)
