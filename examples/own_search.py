"""The evaluator on its own: every `if` over three inputs of the 6-multiplexer, in one call.

Prints:
    if(a0, d1, d0) gets 16 of 64 cases wrong
"""

from itertools import product

import gpu_gp

evaluator = gpu_gp.Evaluator("mux6")
texts = [f"if({a}, {b}, {c})" for a, b, c in product(evaluator.problem.inputs, repeat=3)]
losses = evaluator.losses(evaluator.pack(texts))
print(f"{texts[losses.argmin()]} gets {losses.min()} of {evaluator.cases} cases wrong")
