import gzip
import shutil
import subprocess

import pytest
from hypothesis import given, strategies
from support.tables import all_rows

from gpu_gp import InputError, Problem
from gpu_gp.problems.cases import to_bits


def columns(problem):
    """For each output, a mapping from the cases that count to their value."""
    cases = problem.cases
    inputs = ["".join(map(str, row)) for row in to_bits(cases.leaves[2:], cases.size).T.astype(int)]
    targets, care = (to_bits(part, cases.size) for part in (cases.targets, cases.care))
    return [
        {case: int(value) for case, value, counts in zip(inputs, *pair, strict=True) if counts}
        for pair in zip(targets, care, strict=True)
    ]


def by_the_manual(kind, cubes, output):
    column = {}
    for case in ("".join(map(str, row)) for row in all_rows(4)):
        covers = [all(x in ("-", y) for x, y in zip(cube, case, strict=True)) for cube, _ in cubes]
        marks = {marks[output] for (_, marks), hit in zip(cubes, covers, strict=True) if hit}
        on, off = "f" in kind and "1" in marks, "r" in kind and "0" in marks
        if on and off:
            return None
        if not ("d" in kind and "-" in marks) and (on or off or not {"f", "r"} <= set(kind)):
            column[case] = int(on if "f" in kind else not off)
    return column


@given(
    strategies.sampled_from(["f", "fd", "fr", "fdr", "r", "dr"]),
    strategies.lists(
        strategies.tuples(
            strategies.text("01-", min_size=4, max_size=4),
            strategies.text("01-~", min_size=2, max_size=2),
        ),
        min_size=1,
        max_size=6,
    ).filter(lambda cubes: set(cubes[0][1]) & set("01")),
)
def test_every_type_means_what_the_manual_says(file, kind, cubes):
    path = file("any.pla", "\n".join([".i 4", ".o 2", f".type {kind}", *map(" ".join, cubes)]))
    expected = [by_the_manual(kind, cubes, output) for output in range(2)]
    if None in expected:
        with pytest.raises(InputError, match=r"line \d+: output z\d is 1 on a case where line"):
            Problem.from_file(path)
    else:
        assert columns(Problem.from_file(path)) == expected


@pytest.mark.parametrize(("kind", "cases"), [(".type fr\n", 2), ("", 4)])
def test_dont_cares_are_kept(record, file, kind, cases):
    result = record("run", file("two.pla", f".i 2\n.o 1\n{kind}11 1\n10 0\n"))
    assert (result["cases"], result["proved"]) == (cases, True)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff.i 3\r\n.o 2\r\n1-0 10\r\n011 -1\r\n.e\r\n",
        "# title\n\n.i 3\n.o 2\n.p 99\n.phase 11\n1-0|10\n011|-1",
        ".i 3 # inputs\r.o 2\r1 -\t01 0# note\r011\r-1\r.end\r000 11\r",
        ".i 3\n.o 2\n.ilb x0\nx1 x2\n.ob z0 z1\n120 43\n011 24\n",
    ],
)
def test_layouts_that_real_files_have(file, text):
    clean = Problem.from_file(file("clean.pla", ".i 3\n.o 2\n1-0 10\n011 -1\n"))
    wide = file("wide.pla", text.removeprefix("\ufeff").encode("utf-16"))
    for path in file("a.PLA", text), file("a.pla.gz", gzip.compress(text.encode())), wide:
        problem = Problem.from_file(path)
        assert (problem.inputs, columns(problem)) == (("x0", "x1", "x2"), columns(clean))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1: the file ends without .i and .o"),
        (".i 2\n11 1\n", "line 2: expected .i and .o"),
        (".i two\n", "line 1: .i needs a number"),
        (".i 99999999\n", "line 1: .i needs a number from 1 to 30,000"),
        (".i 2\n.o 1\n.i 3\n", "line 3: .i was 2 before"),
        (".i 2\n.o 1\n1x 1\n", "line 3: 'x' cannot stand in the input part"),
        (".i 2\n.o 1\n11 7\n", "line 3: '7' cannot stand in the output part"),
        (".i 2\n.o 1\n11 1\n1 1\n00 1\n", "line 4: a cube has 2 symbols"),
        (".i 2\n.o 1\n11 1\n111 1\n", "line 4: a cube has 4 symbols"),
        (".i 2\n.o 1\n11 1\n1", "line 4: a cube has 1 symbols"),
        (".i 2\n.o 1\n.ilb a\n.ob y\n", "line 3: .ilb needs exactly 2 names"),
        (".i 2\n.o 1\n.ilb a\n11 1\n", "line 3: .ilb needs exactly 2 names"),
        (".i 2\n.o 1\n.ilb a a\n", "line 3: .ilb has 'a' twice"),
        (".i 2\n.o 1\n11 1\n.type fr\n", "line 4: .type must be"),
        (".mv 3 2 4\n", "line 1: .mv is not supported"),
        (".i 2\n.o 1\n.type fr\n1- 1\n-1 0\n", "line 4: output z0 is 1 on a case where line 5"),
    ],
)
def test_a_malformed_file_gets_its_line_and_cause(refusal, file, text, cause):
    assert cause in refusal("run", file("bad.pla", text))


@pytest.mark.parametrize("count", [1, 10, 11, 101])
def test_unnamed_signals_get_abcs_names(need, file, count):
    path = file("names.pla", f".i {count}\n.o {count}\n{'1' * count} {'1' * count}\n")
    words = [need(shutil.which("berkeley-abc"), "ABC"), "-c", f"read {path}; print_io"]
    listed = subprocess.check_output(words, text=True).split()
    problem = Problem.from_file(path)
    assert [w.split("=")[1] for w in listed if "=" in w] == [*problem.inputs, *problem.outputs]
