"""The problems that come with gpu-gp. Those on numbers have the settings published for them."""

import operator
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.definition import Definition
from gpu_gp.problems.features import Cells, Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem

ARITHMETIC = "add", "sub", "mul", "div"
POLYNOMIAL_POINTS = "-8.5013 -0.8696 3.7181 5.0878 -4.313 1.9775 -8.767 -5.5617 -1.4234 6.9014"
WOLFER_NUMBERS = """
    101 82 66 35 31 7 20 92 154 125 85 68 38 23 10 24 83 132 131 118 90 67 60 47 41
    21 16 6 4 7 14 34 45 43 48 42 28 10 8 2 0 1 5 12 14 35 46 41 30 24
    16 7 4 2 8 17 36 50 62 67 71 48 28 8 13 57 122 138 103 86 63 37 24 11 15
    40 62 98 124 96 66 64 54 39 21 7 4 23 55 94 96 77 59 44 47 30 16 7 37 74
"""


def _regression(
    name: str, description: str, columns: dict[str, Any], answers: Any, target: str = "y"
) -> NumericProblem:
    return NumericProblem(
        name=name,
        description=description,
        inputs=tuple(columns),
        outputs=(target,),
        target=target,
        cells=tuple(Cells(np.array(each, np.float64)) for each in columns.values()),
        answers=np.array(answers, np.float64),
        weights=np.ones(len(answers)),
    )


def _ferreiras(
    problem: NumericProblem, functions: tuple[str, ...] = ARITHMETIC, **settings: Any
) -> NumericProblem:
    published = {"ferreira": {"functions": functions, **settings}}
    return replace(problem, method="gep", preset="ferreira", published=published)


def _numbers(text: str) -> Numbers:
    return np.array(text.split(), np.float64)


def polynomial() -> NumericProblem:
    a, description = _numbers(POLYNOMIAL_POINTS), "2.718a^2 + 3.1416a, at 10 points"
    problem = _regression("polynomial", description, {"a": a}, 2.718 * a**2 + 3.1416 * a)
    return _ferreiras(
        problem, head_length=6, genes=2, fitness_range=25, population=50, generations=1000
    )


def sequence() -> NumericProblem:
    a, description = np.arange(1, 11), "4a^4 + 3a^3 + 2a^2 + a, for a from 1 to 10"
    return _ferreiras(
        _regression("sequence", description, {"a": a}, 4 * a**4 + 3 * a**3 + 2 * a**2 + a),
        head_length=6,
        genes=5,
        fitness_range=20,
        generations=100,
        min_constant=0,
        max_constant=3,
        whole_constants=True,
    )


def v_function() -> NumericProblem:
    description = "4.251a^2 + ln(a^2) + 7.243e^a, at 20 points of [-1, 1], and 100 to test on"
    draw = random.Random(0).random  # whose stream Python promises to keep
    training, test = (
        _regression("v-function", description, {"a": a}, _v(a))
        for a in (np.array([2 * draw() - 1 for _ in range(count)]) for count in (20, 100))
    )
    functions = *ARITHMETIC, "log", "exp", "log10", "exp10", "sin", "cos"
    return _ferreiras(
        replace(training, test=test),
        functions,
        head_length=6,
        genes=5,
        fitness_range=100,
        generations=5000,
    )


def _v(a: Numbers) -> Numbers:
    return 4.251 * a**2 + np.log(a**2) + 7.243 * np.exp(a)


def sunspots() -> NumericProblem:
    series, description = _numbers(WOLFER_NUMBERS), "a year's sunspots, from the ten years before"
    columns = {name: series[at : at - 10] for at, name in enumerate("abcdefghij")}
    problem = _regression("sunspots", description, columns, series[10:])
    return _ferreiras(problem, head_length=7, genes=3, fitness_range=1000, generations=5000)


def register_sum() -> NumericProblem:
    columns = {"I0": [3, 3, 3, 9], "I1": [2, 3, 3, 5], "I2": [1, 1, 3, 3]}
    problem = _regression(
        "register-sum", "I0 + I1 + I2 + 5, on 4 cases", columns, [11, 12, 14, 22], "I3"
    )
    return replace(problem, method="linear", preset="parrot")


PUBLISHED = {
    "polynomial": polynomial,
    "sequence": sequence,
    "v-function": v_function,
    "sunspots": sunspots,
    "register-sum": register_sum,
}


MULTIPLEXER_FUNCTIONS = ("and", "or", "not", "if")


class Multiplexer(Definition):
    def __init__(self, address_bits: int) -> None:
        self.address_bits, self.inputs = address_bits, address_bits + 2**address_bits

    def target_and_care(self, leaves: Sequence[Any], output: int) -> tuple[Any, Any]:
        _, true, *inputs = leaves
        data = inputs[self.address_bits :]
        for bit in inputs[: self.address_bits]:
            pairs = zip(data[::2], data[1::2], strict=True)
            data = [low ^ (bit & (low ^ high)) for low, high in pairs]
        return data[0], true


class EvenParity(Definition):
    def __init__(self, inputs: int) -> None:
        self.inputs = inputs

    def target_and_care(self, leaves: Sequence[Any], output: int) -> tuple[Any, Any]:
        _, true, *inputs = leaves
        return reduce(operator.xor, inputs, true), true


def multiplexer(address_bits: int) -> BooleanProblem:
    address = tuple(f"a{i}" for i in range(address_bits))
    data = tuple(f"d{i}" for i in range(2**address_bits))
    return BooleanProblem(
        name=f"mux{len(address) + len(data)}",
        description=f"the one of {len(data)} data bits that the address selects",
        inputs=address + data,
        outputs=("out",),
        source=Multiplexer(address_bits),
        preset="koza" if address_bits <= 3 else "auto",
        functions=dict.fromkeys(["koza", "auto"], MULTIPLEXER_FUNCTIONS),
    )


def even_parity(inputs: int) -> BooleanProblem:
    return BooleanProblem(
        name=f"parity{inputs}",
        description="true when an even number of the inputs are",
        inputs=tuple(f"d{i}" for i in range(inputs)),
        outputs=("out",),
        source=EvenParity(inputs),
        preset="koza" if inputs <= 5 else "auto",
        functions={"koza": ("and", "or", "nand", "nor")},
    )


MULTIPLEXERS = {f"mux{bits + 2**bits}": partial(multiplexer, bits) for bits in range(1, 10)}
PARITIES = {f"parity{inputs}": partial(even_parity, inputs) for inputs in range(2, 65)}
BUILT_IN: dict[str, Callable[[], AnyProblem]] = {**MULTIPLEXERS, **PARITIES, **PUBLISHED}
