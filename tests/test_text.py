import pytest
from hypothesis import given, strategies
from support import oracle

from gpu_gp import InputError, Tree
from gpu_gp.cli.layout import broken_calls
from gpu_gp.programs.vocabulary import Vocabulary, spell

NAMES = Vocabulary(("a0", "d0", "d1"))


def tree_of(text, vocabulary=NAMES):
    return Tree.read(text, vocabulary)


@given(oracle.trees(NAMES.inputs), strategies.integers(20, 100))
def test_text_reads_back_however_it_is_laid_out(nested, width):
    text = oracle.text(nested)
    tree = tree_of(broken_calls(text, width))
    assert (str(tree), tree.depth) == (text, oracle.depth(nested))


@given(strategies.lists(strategies.text() | strategies.just("and"), min_size=2, unique=True))
def test_any_name_is_one_distinct_input(names):
    text = f"and({spell(names[0])}, {spell(names[1])})"
    tree = tree_of(text, Vocabulary(tuple(names)))
    assert str(tree) == text and text.isprintable()
    assert tree.tokens[1] == tree.tokens[0] + 1


@given(strategies.lists(strategies.sampled_from([*'(),"\\ ', "if", "not", "d0", "x"])).map("".join))
def test_any_text_is_a_tree_or_a_clear_error(text):
    try:
        tree = tree_of(text)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert str(tree).replace(" ", "") == text.replace(" ", "").replace('"', "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a name, found its end"),
        ("and(d0)", "and takes 2 arguments"),
        ("not(d0, d1)", "not takes 1 argument"),
        ("not(d0", r"expected '\)'"),
        ("d0 d1", "found 'd1' at character 4"),
        ("d0(d1)", "expected the end"),
        ("and", r"'\(' after and"),
        ("AND(d0, d1)", "unknown function 'AND'; did you mean 'and'"),
        ("copy(d0)", "unknown function"),
        ("d11", "unknown input 'd11'; did you mean 'd1'"),
        pytest.param("not(" * 10**6, "at most 1,000,000 nodes", id="huge"),
    ],
)
def test_bad_text_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        tree_of(text)


def test_trees_are_edited_by_postfix_position():
    tree = tree_of("if(a0, not(d1), d0)")
    assert tree.nodes == ["a0", "d1", "not", "d0", "if"]
    assert str(tree.subtree(2)) == "not(d1)"
    assert str(tree.replace(2, "or(a0, d0)")) == "if(a0, or(a0, d0), d0)"
    assert str(tree.replace(-1, tree.subtree(0))) == "a0"
