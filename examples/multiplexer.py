"""Koza's 11-multiplexer: one run, then twenty with and without pressure on size.

Prints:
    0 errors after 10 generations, 43 nodes
    parsimony 1.4: 19 solved, 57 nodes
    parsimony 1.0: 17 solved, 149 nodes
"""

import gpu_gp

result = gpu_gp.run("mux11", seed=1)
print(f"{result.errors} errors after {result.generations} generations, {result.size} nodes")

for parsimony in 1.4, 1.0:
    summary = gpu_gp.run_many("mux11", runs=20, seed=1, parsimony=parsimony).summary()
    print(f"parsimony {parsimony}: {summary['solved']} solved, {summary['median_size']:g} nodes")
