import numpy as np
import pandas
import pytest
from hypothesis import given, strategies
from support.rules import messy

import gpu_gp
from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.methods.gep.variation import Breeder, Genetics
from gpu_gp.models.user_programs import forest_for
from gpu_gp.primitives import FUNCTIONS
from gpu_gp.problems.builtin import PUBLISHED
from gpu_gp.programs.computing import compute
from gpu_gp.programs.karva import Chromosome, read_chromosome, write_chromosome
from gpu_gp.programs.tokens import FIRST_LEAF

CHROMOSOMES = {
    "sequence": """
        ***a+*aaaa?a?4044044  0 1 3 0 2 0 1 1 0 1
        **+*a?a?aa???3858227  3 2 2 1 3 1 1 0 3 2
        /?a-?-a????aa5011303  3 2 0 0 1 0 2 1 3 1
        -?-*-aa??a?aa5485938  3 0 1 2 0 3 3 1 3 3
        a**/*aaa?aaaa2416267  0 2 0 2 2 2 1 0 3 3""",
    "v-function": """
        ++?~a*a???a?a0643987  0.03 0.019 0.419 0.247 0.367 0.689 0.648 0.245 0.252 0.904
        ~S/aSE?a?aaaa5670520  0.476 0.477 0.786 0.196 0.92 0.344 0.934 0.198 0.107 0.575
        ~CCLE*aa?a??a1654524  0.298 0.083 0.466 0.404 0.912 0.782 0.392 0.223 0.548 0.43
        /LE/-*?aaaaa?4324454  0.947 0.357 0.549 0.338 0.465 0.435 0.837 0.776 0.602 0.593
        ~*aCaE???aaa?8125208  0.189 0.357 0.494 0.38 0.465 0.88 0.995 0.971 0.966 0.294""",
    "sunspots": """
        /*+i*h+?hfddh?c29898626  0.387 0.375 0.373 0.606 0.363 0.958 0.211 0.062 0.12 0.239
        *j/j++ii?afc?ad03960507  0.274 0.472 0.153 0.38 0.887 0.828 0.378 0.779 0.414 0.065
        /+++a++agee?gjd89794029  0.433 0.503 0.333 0.092 0.066 0.245 0.592 0.43 0.051 0.998""",
    "polynomial": """
        *+++*+?aaa?a?4673929  0.244 0.966 0.461 0.762 0.409 0.567 0.718 0.746 0.993 0.236
        **??aa???a??a8610121  0.103 0.086 0.038 0.793 0.307 0.062 0.051 0.025 0.046 0.911""",
}
SHORT = {"method": "gep", "seed": 1, "backend": "cpu"}
RATES = [name for name in Genetics._fields if name.endswith("_rate") and name != "function_rate"]
VOCABULARY = PUBLISHED["sunspots"]().vocabulary


def values(name, *points):
    tree = forest_for(PUBLISHED[name](), CHROMOSOMES[name]).trees[0]
    return compute(tree, [np.array(points, float)], len(points))


def test_published_chromosomes_compute_what_the_book_says(record):
    assert record("eval", "sequence", CHROMOSOMES["sequence"])["loss"] == 0
    assert values("sequence", 11, -2).tolist() == [62810, 46]
    assert values("v-function", -1, 0.5) == pytest.approx(
        [7.654257921731548, 11.503261414442438], 1e-14
    )
    assert values("polynomial", 1, 2) == pytest.approx([5.859636, 17.155272], 1e-7)
    assert round(record("eval", "polynomial", CHROMOSOMES["polynomial"])["fitness"], 3) == 249.988
    found = record("eval", "sunspots", CHROMOSOMES["sunspots"].strip())
    assert (round(found["fitness"], 4), round(found["r2"], 10)) == (86733.2143, 0.8431271225)


@pytest.mark.parametrize("name", CHROMOSOMES)
def test_published_chromosomes_print_as_the_book_has_them(name):
    vocabulary = PUBLISHED[name]().vocabulary
    written = write_chromosome(read_chromosome(CHROMOSOMES[name], vocabulary), vocabulary)
    assert written.splitlines() == [line.strip() for line in CHROMOSOMES[name].strip().splitlines()]


def test_the_search_scores_a_published_chromosome_alike_on_every_backend(backend):
    result = gpu_gp.run(
        "sunspots", start_from=CHROMOSOMES["sunspots"], generations=0, backend=backend
    )
    assert round(result.fitness, 4) == 86733.2143
    # One of the 90 targets is 0, and scores nothing.
    assert result.history[0].population.minimum == pytest.approx(89_000 - 86733.2143)


def test_a_gene_is_read_breadth_first():
    text = "-?/?a??3120  0 10 20 30 40 50 60 70 80 90\nlinking add"
    assert str(forest_for(PUBLISHED["sequence"](), text)) == "sub(30.0, div(10.0, a))"
    text = "+ab\n-ab\n*ab\nlinking if"
    assert str(forest_for(PUBLISHED["sunspots"](), text)) == "if(add(a, b), sub(a, b), mul(a, b))"


def test_an_input_keeps_its_name_in_a_gene_when_a_later_function_has_it_too():
    X = pandas.DataFrame({"erf": [1.5, None, 3], "x": [4.5, 5, 9]})
    problem, text = gpu_gp.Problem.from_arrays(X, X.x), "add.erf.erf().missing(erf).x\nlinking add"
    chromosome = read_chromosome(text, vocabulary := problem.vocabulary)
    assert str(forest_for(problem, text)) == 'add("erf", erf(missing("erf")))'
    written = write_chromosome(chromosome, vocabulary)
    assert written == 'add."erf".erf().missing("erf").x\nlinking add'
    assert read_chromosome(written, vocabulary).tree(vocabulary) == chromosome.tree(vocabulary)


def bred(seed, **rates):
    """Parents, and their children with only these operators at work."""
    options = dict.fromkeys(RATES, 0) | {"functions": "add,sin,if", "linking": "add"} | rates
    breeder = Breeder(GepSettings(population=21, head_length=6, **options), VOCABULARY)
    parents = breeder.first(seed)
    return parents, breeder.children(parents, np.arange(21), seed + 1)


@given(strategies.integers(0, 2**32))
def test_all_operators_together_keep_genes_well_formed(seed):
    parents, children = bred(seed, **dict.fromkeys(RATES, 0.7))
    assert (children.genes[0] == parents.genes[0]).all()
    assert (children.genes[..., 6:19] >= FIRST_LEAF).all() and children.genes[..., 19:].max() <= 9
    assert np.abs(children.constants).max() <= 1
    one = Chromosome(children.only(5), FUNCTIONS["mul"])
    again = read_chromosome(write_chromosome(one, VOCABULARY), VOCABULARY)
    assert again.tree(VOCABULARY) == one.tree(VOCABULARY)
    assert all(map(np.array_equal, again.strand, one.strand))


def insertions(old, sources, places):
    return [
        [*old[:place], *source[start : start + count], *old[place:]][: len(old)]
        for source in sources
        for start in range(len(source))
        for count in (1, 2, 3)
        for place in places
    ]


@pytest.mark.parametrize("kind", ["is", "ris", "dc"])
def test_a_transposition_inserts_up_to_three_symbols(kind):
    parents, children = bred(1, **{f"{kind}_transposition_rate": 1})
    part = slice(19, None) if kind == "dc" else slice(6)
    changed = np.argwhere((parents.genes != children.genes).any(axis=2))
    assert len(changed) == len(set(changed[:, 0])) >= 10
    for row, at in changed:
        old, new = parents.genes[row, at].tolist(), children.genes[row, at].tolist()
        sources = {"is": parents.genes[row, :, :19].tolist(), "ris": [old[:19]], "dc": [old[19:]]}
        places = {"is": range(1, 6), "ris": [0], "dc": range(13)}
        assert new[part] in insertions(old[part], sources[kind], places[kind])
        assert kind != "ris" or new[0] < FIRST_LEAF
        new[part] = old[part]
        assert new == old


def test_a_gene_moves_to_the_front_with_its_constants():
    parents, children = bred(2, gene_transposition_rate=1)
    old, new = (
        np.dstack([each.genes, each.constants]).tolist()[1:] for each in (parents, children)
    )
    assert all(y in ([x[1], x[0], x[2]], [x[2], x[0], x[1]]) for x, y in zip(old, new, strict=True))


@pytest.mark.parametrize("kind", ["one_point", "two_point", "gene_recombination"])
def test_recombination_swaps_one_stretch(kind):
    parents, children = bred(3, **{f"{kind}_rate": 1})
    old, new = (each.genes[1:].reshape(10, 2, -1) for each in (parents, children))
    assert (old != new).any(axis=(1, 2)).sum() >= 8
    for (one, other), (first, second) in zip(old, new, strict=True):
        start, *_, stop = [*np.flatnonzero(one != first).tolist() * 2] or [0, -1]
        swapped = np.zeros(96, bool)
        swapped[start : 96 if kind == "one_point" else stop + 1] = True
        assert (np.where(swapped, [other, one], [one, other]) == [first, second]).all()
        assert kind != "gene_recombination" or start // 32 == stop // 32


def test_mutation_has_its_rate():
    changes = [bred(seed, mutation_rate=0.1, constant_mutation_rate=0.2) for seed in range(20)]
    digits = np.mean([(a.genes != b.genes)[1:, :, 19:] for a, b in changes])
    constants = np.mean([(a.constants != b.constants)[1:] for a, b in changes])
    assert (digits, constants) == pytest.approx((0.09, 0.2), 0.1)


def test_the_published_setting_does_about_as_well_as_published():
    runs = gpu_gp.run_many("polynomial", runs=12, seed=1)
    assert runs.summary()["mean_fitness"] > 238 and runs.summary()["mean_r2"] > 0.999
    assert (runs[0].method, runs[0].generations, runs[0].evaluations) == ("gep", 1000, 50_050)


def test_the_sequence_is_easy_without_constants():
    runs = gpu_gp.run_many("sequence", runs=10, seed=1, constants=False)
    assert runs.summary()["solved"] >= 9 and "?" not in runs[0].chromosome


@pytest.mark.parametrize("name", ["sequence", "v-function"])
def test_auto_finds_the_true_formula(name):
    result = gpu_gp.run(name, preset="auto", seed=1)
    assert result.solved and (name == "sequence" or result.test["r2"] > 1 - 1e-12)


def test_auto_beats_a_linear_fit_of_the_sunspots_with_fewer_nodes(record):
    result = gpu_gp.run("sunspots", preset="auto", seed=2, generations=30)
    assert result.r2 > 0.89 and result.size <= 33
    assert record("eval", "sunspots", result.chromosome)["loss"] == pytest.approx(result.loss)


@pytest.mark.parametrize("preset", ["ferreira", "auto"])
def test_bits_give_one_run_on_every_backend(backend, preset):
    options = SHORT | {
        "preset": preset,
        "generations": 5,
        "population": 30,
        "linking": "if",
        "genes": 3,
    }
    found = gpu_gp.run("mux6", **options | {"backend": backend, "threads": 1})
    assert found.chromosome == gpu_gp.run("mux6", **options).chromosome


def test_a_circuit_is_proved_and_its_chromosomes_read_back(record, tmp_path):
    words = "examples/adder.csv", "--target", "sum,carry"
    result = record("run", *words, "--method", "gep", "--seed", 1, "--out", tmp_path)
    assert result["proved"] and record("eval", *words, result["chromosome"])["proved"]
    assert gpu_gp.load(tmp_path).explanation() == {"chromosome": result["chromosome"]}
    assert record("run", *words, "--method", "gep", "--start-from", tmp_path)["generations"] == 0


@pytest.mark.parametrize("preset", ["ferreira", "auto"])
def test_a_messy_table_with_three_classes(preset):
    X, y = messy(300, 1)
    problem = gpu_gp.Problem.from_arrays(X, y)
    result = gpu_gp.run(problem, preset=preset, generations=20, **SHORT)
    assert (
        result.accuracy
        == (result.model.predict(X) == y).mean()
        > (0.7 if preset == "auto" else 0.4)
    )
    outputs = problem.features.outputs(forest_for(problem, result.chromosome))
    np.testing.assert_allclose(outputs, problem.features.outputs(result.model.forest), atol=1e-9)


def test_an_own_primitive_and_loss():
    X = pandas.DataFrame({"x": np.linspace(-3, 3, 30)})
    problem = gpu_gp.Problem.from_arrays(X, X.x / (1 + abs(X.x)))
    options = {"functions": "add,soft=a/(1 + abs(a))", "genes": 1, "generations": 20}
    result = gpu_gp.run(problem, loss=lambda f, y: abs(f - y).max(), **options, **SHORT)
    assert result.loss == 0 and "soft" in result.chromosome


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run polynomial --linking sin", "linking function"),
        ("run polynomial --linking if", "odd number"),
        ("run polynomial --no-constants --min-constant 0", "no effect"),
        ("run polynomial --tournament-size 3", "no effect"),
        ("run polynomial --max-depth 3", "for method tree"),
        ("run polynomial --method tree --preset ferreira", "for method gep"),
        ("run polynomial --preset auto --linking mul --gene-weights", "linking by add"),
        ("run polynomial --start-from +aa", "head_length"),
        ("run mux6 --method gep --constants", "for numbers"),
        ("eval polynomial *+aa", "too short a tail"),
        ("eval polynomial *a?", "too few Dc digits"),
        ("eval polynomial *a?12", "ten constants"),
        ("eval polynomial *ab", "'b'"),
    ],
)
def test_bad_settings_and_chromosomes_are_refused(refusal, words, cause):
    assert cause in refusal(*words.split())


def test_an_output_with_no_genes_is_refused(refusal):
    words = "eval", "examples/adder.csv", "sum = Aab\nOab\ncarry =", "--target", "sum,carry"
    assert "'' is no gene" in refusal(*words)
