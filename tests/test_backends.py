"""Each backend's calls on windows, on many rows and on votes, against plain NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit, log_expit

from gpu_gp.backends.base import Vote
from gpu_gp.backends.choice import named_backend
from gpu_gp.fitting.sums import Sum, Sums, pack_sums
from gpu_gp.losses import MSE
from gpu_gp.problems.cases import Window, cases_of, to_bits
from gpu_gp.problems.features import rows_of
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Encoding, Vocabulary

TERMS = "true", "a", "and(a, b)", "or(b, not(c))", "xor(a, c)", "false"


def on_bits(rows):
    rng = np.random.default_rng(rows)
    a, b, c, target, care = rng.random((5, rows)) < 0.6
    cases = cases_of(np.column_stack([a, b, c]), target[:, None], care[:, None])
    trees = [Tree.read(text, Vocabulary(("a", "b", "c"))).tokens for text in TERMS]
    holds = np.array([a | ~a, a, a & b, b | ~c, a ^ c, a & ~a])
    return pack(stack_trees(trees)), cases, holds, target, care


@pytest.mark.parametrize(("first", "words"), [(0, 1), (5, 32), (120, 17), (127, 258), (399, 1)])
def test_a_window_counts_its_own_cases(backend, first, words):
    programs, cases, *columns = on_bits(64 * 400)
    holds, target, care = (x[..., 64 * first : 64 * (first + words)] for x in columns)
    scorer, window = named_backend(backend, 2), Window.of(cases, first, words)
    assert (to_bits(scorer.outputs(programs, window), window.size) == holds).all()
    assert (scorer.errors(programs, window) == ((holds != target) & care).sum(axis=1)).all()
    by_class = [(holds & care & (target == each)).sum(axis=1) for each in (False, True)]
    assert (by_class == scorer.matches(programs, window).T).all()


@pytest.mark.parametrize("is_paired", [False, True])
@pytest.mark.parametrize(("rows", "tolerance"), [(7, 1e-3), (700, 1e-3), (40_000, 1e-2)])
def test_a_vote_has_the_log_loss_and_its_derivatives(backend, rows, tolerance, is_paired):
    programs, cases, holds, target, _ = on_bits(rows)
    weights, sizes = np.array([0.3, -1.5, 4]), np.random.default_rng(1).uniform(0.1, 2, rows)
    signed = np.zeros(64 * cases.words, np.float32)
    signed[:rows] = np.where(target, sizes, -sizes)
    found = named_backend(backend, 2).vote(Vote(programs, weights, signed, is_paired), cases)
    scores = weights @ holds[:3]
    hessian = holds * (sizes * expit(scores) * expit(-scores)) @ holds.T
    assert found.nll == pytest.approx(-sizes @ log_expit(np.where(target, scores, -scores)), 1e-5)
    assert found.pulls == pytest.approx(holds @ (sizes * (target - expit(scores))), abs=1e-5 * rows)
    wanted = hessian if is_paired else hessian.diagonal()
    assert found.curvatures == pytest.approx(wanted, abs=tolerance * hessian[0, 0])


def test_a_vote_is_the_same_on_any_number_of_threads():
    programs, cases, *_ = on_bits(2**19)
    vote = Vote(
        programs, np.ones(2), np.random.default_rng(1).normal(size=2**19).astype("f4"), True
    )
    one, two = (named_backend("cpu", threads).vote(vote, cases) for threads in (1, 2))
    assert all(map(np.array_equal, one, two))


@pytest.mark.parametrize("rows", [3, 60, 300, 20_000])
def test_normal_equations_solve_least_squares_however_rows_are_split(backend, rows):
    vocabulary, rng = Vocabulary(("x",), (Encoding(),)), np.random.default_rng(rows)
    x = np.sort(rng.uniform(1000, 1003, rows))  # so that the chunks' shifts differ
    y = np.sin(x) + x / 2 + rng.normal(0, 0.1, rows)
    terms = [(0.0, Tree.read(text, vocabulary).tokens) for text in ("x", "sin(x)")]
    sums = pack_sums(Sums.of([Sum(0.0, terms)] * 2), vocabulary, 1)
    given = rows_of([x], y[None], np.ones(rows), MSE, "float64")
    found = named_backend(backend, 2).normal_equations(sums, np.arange(2), given)
    for block in found.values.reshape(2, 4, 5):
        products = np.tril(block[:, :4]) + np.tril(block[:, :4], -1).T
        slopes = np.linalg.solve(products[:3, :3], products[:3, 3])[1:]
        wanted = np.linalg.lstsq(np.column_stack([x**0, x - 1000, np.sin(x)]), y)[0][1:]
        assert slopes == pytest.approx(wanted, 1e-6) and block[0, 4] == pytest.approx(np.mean(y**2))


def test_calls_in_flight_do_not_disturb_each_other(backend):
    programs, cases, holds, target, care = on_bits(64 * 300)
    scorer, wrong = named_backend(backend, 1), (holds != target) & care
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda at: scorer.errors(programs, Window.of(cases, at, 200)), range(40))
        for at, errors in enumerate(found):
            assert (errors == wrong[:, 64 * at : 64 * (at + 200)].sum(axis=1)).all()


def test_threads_that_share_a_sum_do_not_see_each_others_perturbations():
    vocabulary, x = Vocabulary(("x",), (Encoding(),)), np.linspace(0, 3, 2**18)
    term = Tree.read("sin(2.5*x + 0.5)*exp(0.3*x)", vocabulary).tokens
    sums, rows = (
        pack_sums(Sums.of([Sum(0.0, [(1.0, term)])]), vocabulary, 1),
        rows_of([x], x[None], x**0, MSE, "float64"),
    )
    one, *others = (
        named_backend("cpu", threads).normal_equations(sums, np.arange(1), rows).values
        for threads in (1, 2, 2, 2)
    )
    assert all(np.array_equal(one, other) for other in others)
