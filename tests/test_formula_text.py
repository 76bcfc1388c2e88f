import math

import numpy as np
import pytest
from hypothesis import assume, example, given, strategies
from support import numbers

from gpu_gp import InputError, Tree
from gpu_gp.programs.computing import compute
from gpu_gp.programs.foreign import from_calls
from gpu_gp.programs.infix import infix
from gpu_gp.programs.vocabulary import Encoding, Vocabulary
from gpu_gp.simplify.algebra import simplify_formula

NAMES = Vocabulary(
    ("x", "y", "exp", "home town"),
    (Encoding(), Encoding(has_gaps=True), Encoding(), Encoding(("Oslo", 'a"b'))),
)
ANY_NUMBER = strategies.floats(allow_nan=False, allow_infinity=False)
COLUMNS = numbers.sample(8, 2, low=-3).T


def read(text):
    return Tree.read(text, NAMES)


@given(numbers.trees(["x", "y"], numbers=ANY_NUMBER))
def test_text_reads_back_to_the_bit_and_infix_computes_the_same(nested):
    tree = read(numbers.text(nested))
    assert str(tree) == numbers.text(nested)
    np.testing.assert_array_equal(compute(read(infix(tree)), COLUMNS, 8), compute(tree, COLUMNS, 8))


@given(strategies.lists(numbers.trees(["x", "y"], numbers=ANY_NUMBER).map(numbers.text)))
def test_a_population_of_plain_calls_is_read_at_once_as_the_parser_reads_each(texts):
    trees = from_calls(texts, NAMES)
    assert [tuple(trees.row(at)) for at in range(len(texts))] == [read(x).tokens for x in texts]


@given(numbers.trees(["x", "y"]).map(numbers.text), strategies.data())
def test_damaged_text_is_read_at_once_only_if_the_parser_agrees(text, data):
    at = data.draw(strategies.integers(0, len(text)))
    pieces = "", *'(), \t\n"-+.e_1', "x", "inf", "nan", "1e999", "sin(", "exp"
    texts = [text[:at] + piece + text[at + cut :] for piece in pieces for cut in (0, 1, 2)]
    trees = from_calls(texts, NAMES)
    assert trees.sizes[0]
    for row in trees.sizes.nonzero()[0]:
        assert tuple(trees.row(row)) == read(texts[row]).tokens


@pytest.mark.parametrize("start", ["x", "-2"])
def test_infix_of_a_long_chain_keeps_its_signs_and_brackets(start):
    product = start + "*y" * 3000
    text = f"x - ({product})" if start == "-2" else f"x - {product}"
    assert infix(read(text)) == text


@pytest.mark.parametrize(
    ("typed", "program"),
    [
        ("1 + 2*x - y", "sub(add(1.0, mul(2.0, x)), y)"),
        ("-x^2", "neg(square(x))"),
        ("-2**2", "neg(square(2.0))"),
        ("x^-y^3", "pow(x, neg(pow(y, 3.0)))"),
        ("x/y/.5e1", "div(div(x, y), 5.0)"),
        ("exp(exp) * pi", f'mul(exp("exp"), {math.pi})'),
        ("x if x > 0 and y <= 1 else -1", "if(and(gt(x, 0.0), le(y, 1.0)), x, -1.0)"),
        ('2*("home town" == "a\\"b")', 'mul(2.0, is("home town", "a\\"b"))'),
        ("if(missing(y), +x, y)", "if(missing(y), x, y)"),
    ],
)
def test_infix_as_people_type_it(typed, program):
    assert str(read(typed)) == str(read(program)) == program


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2x", "unknown input '2x'"),
        ("2 x", "expected the end"),
        ("(x + 1", r"expected '\)'"),
        ("x + ", "expected a name, found its end"),
        ("1e999", "a finite number"),
        ("0 < x < 1", "'and' between two comparisons"),
        ("ln(x)", "unknown function 'ln'"),
        ("x == 1", "holds numbers"),
        ('"home town" * 2', "holds categories"),
        ('"home town" == "Olso"', "did you mean 'Oslo'"),
        ("missing(x)", "no empty cells"),
        ("x if y", "expected 'else'"),
    ],
)
def test_bad_formulas_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


WORDS = [*'(),+-*^<"x2 ', "==", " if ", " else ", "min", "is", "missing", '"home town"', '"Oslo"']


@given(strategies.lists(strategies.sampled_from(WORDS)).map("".join))
def test_any_text_is_a_formula_or_a_clear_error(text):
    try:
        tree = read(text)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert read(str(tree)) == tree


@pytest.mark.parametrize(
    ("long", "short"),
    [
        ("x*y/x + 0*x + y", "2*y"),
        ("(6 - 6*x)/(2*y)/3", "(1 - x)/y"),
        ("x*x*y*y", "(x*y)^2"),
        ("exp(2*log(x) - log(y))", "x^2/y"),
        ("sin(x)*y + sin(x)*x", "sin(x)*(x + y)"),
        ("cos(-2*x) + sin(-y)", "cos(2*x) - sin(y)"),
        ("sqrt(x^2)", "sqrt(x^2)"),
    ],
)
def test_simplifying(long, short):
    simplified = simplify_formula(read(long), numbers.SMOOTH, factoring=True)
    assert len(simplified) == len(read(short))
    np.testing.assert_allclose(*(compute(x, abs(COLUMNS), 8) for x in (simplified, read(short))))


@given(numbers.trees(["x", "y"], [*numbers.SMOOTH, "cos"]), strategies.booleans())
@example(("pow", "x", ("cos", -2.5)), False)
def test_simplifying_keeps_the_values_and_grows_only_to_lose_a_function(nested, factoring):
    tree = read(numbers.text(nested))
    parts = [compute(tree.subtree(node), COLUMNS, 8) for node in range(len(tree))]
    is_tame = (np.abs(parts) < 1e4).all(axis=0)
    assume(is_tame.any())
    simplified = simplify_formula(tree, numbers.SMOOTH, factoring)
    before, after = str(tree), str(simplified)
    if "cos(" not in before or "cos(" in after:  # cos is not among the allowed functions
        assert len(simplified) <= len(tree) + max(0, before.count("pow(") - after.count("pow("))
    found = compute(simplified, COLUMNS, 8)
    np.testing.assert_allclose(found[is_tame], parts[-1][is_tame], 1e-6, 1e-6)
