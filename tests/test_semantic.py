"""Semantic mutation, against trying every replacement in turn."""

from itertools import product

import numpy as np
import pytest

import gpu_gp
from gpu_gp.backends.choice import named_backend
from gpu_gp.methods.tree.semantic import SemanticMutation
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.operators.grammar import Grammar
from gpu_gp.problems.cases import Window

ROWS = np.array(list(product((0, 1), repeat=5)))
FUNCTIONS = "and", "or", "not", "if", "xor"


def mutants_of(text, y, backend="cpu", **limits):
    problem = gpu_gp.Problem.from_arrays(ROWS, y, task="boolean")
    grammar = Grammar.of(TreeSettings(functions=FUNCTIONS, **limits), problem)
    tokens = np.array(gpu_gp.Tree.read(text, problem.vocabulary).tokens, np.uint16)
    found = SemanticMutation(grammar, named_backend(backend, 1), 1).mutants(
        tokens, Window.of(problem.cases, 0, 1), 2**30, 0, np.random.default_rng(0)
    )
    trees = [gpu_gp.Tree(tuple(each.tolist()), problem.vocabulary) for each in found]
    return trees, gpu_gp.Evaluator(problem, "numpy")


@pytest.mark.parametrize("seed", range(6))
def test_the_best_mutant_is_as_good_as_any_gate_put_around_a_leaf(seed, backend, monkeypatch):
    monkeypatch.setattr("gpu_gp.methods.tree.semantic.LEAST_SIGNIFICANCE", 0)
    y, form = np.random.default_rng(seed).integers(2, size=32), "or(and({}, {}), not({}))"
    mutants, evaluator = mutants_of(form.format("x0", "x1", "x2"), y, backend)
    gates = "and({s}, x{a})", "xor({s}, x{a})", "if(x{a}, {s}, x{b})", "if({s}, x{a}, x{b})"
    by_hand = [
        form.format(*(gate.format(s=f"x{k}", a=a, b=b) if k == at else f"x{k}" for k in range(3)))
        for at, gate, a, b in product(range(3), gates, range(5), range(5))
    ]
    assert evaluator.losses(list(map(str, mutants))).min() <= evaluator.losses(by_hand).min()


def test_replacements_in_separate_subtrees_are_also_made_together():
    a, b, c, d, e = ROWS.T
    mutants, evaluator = mutants_of("if(x0, x1, x3)", np.where(a, b ^ c, d ^ e))
    assert evaluator.losses(list(map(str, mutants))).min() == 0


def test_mutants_keep_the_limits_and_a_right_tree_has_none():
    a, b, c, d, e = ROWS.T
    mutants, _ = mutants_of("if(x0, x1, x3)", np.where(a, b ^ c, d ^ e), max_nodes=6)
    assert mutants and max(map(len, mutants)) <= 6
    assert mutants_of("if(x0, x1, x3)", np.where(a, b, d))[0] == []


def test_it_proves_mux37_in_far_fewer_generations_than_breeding_alone():
    assert gpu_gp.run("mux37", seed=1, generations=25).proved
    assert not gpu_gp.run("mux37", seed=1, generations=25, semantic_mutation=False).solved
