"""A formula that a run prints can start another run with the same functions."""

import numpy as np
import pytest

import gpu_gp
from gpu_gp.programs.infix import infix, respelled
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Encoding, Vocabulary

VOCABULARY = Vocabulary(("x", "z"), (Encoding(),) * 2)


@pytest.mark.parametrize(
    ("calls", "functions"),
    [
        ("exp(mul(-1, x))", ["exp"]),
        ("mul(-1, sub(mul(-1, x), pow(mul(-1, z), 2)))", ["sub", "pow"]),
        ("mul(-1, mul(-1, if(gt(x, z), mul(-1, z), x)))", ["if", "gt"]),
        ("neg(square(x))", ["neg", "square", "pow"]),
    ],
)
def test_a_printed_formula_reads_back_in_the_same_functions(calls, functions):
    tree = Tree.read(calls, VOCABULARY)
    assert respelled(Tree.read(infix(tree), VOCABULARY), functions) == tree


@pytest.mark.parametrize(
    "options", [{}, {"functions": "sub,exp,pow"}, {"preset": "koza", "functions": "sub,exp,pow"}]
)
def test_a_run_starts_from_signs_and_squares(options):
    x = np.linspace(0.1, 3, 40)
    problem = gpu_gp.Problem.from_arrays(x, np.exp(-x) - x**2)
    start = {"start_from": "y = exp(-x0) - x0^2", "generations": 0, "population": 10, "seed": 1}
    assert gpu_gp.run(problem, **start, **options).loss < 1e-12
