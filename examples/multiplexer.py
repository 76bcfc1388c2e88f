"""Koza's 11-multiplexer: one run, then twenty with and without pressure on size.

Prints:
    0 errors after 11 generations, 40 nodes
    parsimony 1.4: 20 solved, 54.5 nodes
    parsimony 1.0: 19 solved, 120 nodes
"""

import gpu_gp

result = gpu_gp.run("mux11", seed=1)
print(f"{result.errors} errors after {result.generations} generations, {result.size} nodes")

for parsimony in 1.4, 1.0:
    summary = gpu_gp.run_many("mux11", runs=20, seed=1, parsimony=parsimony).summary()
    print(f"parsimony {parsimony}: {summary['solved']} solved, {summary['median_size']:g} nodes")
