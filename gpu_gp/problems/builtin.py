"""The problems that come with gpu-gp."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.definition import Definition
from gpu_gp.problems.published import PUBLISHED
from gpu_gp.problems.splits import AnyProblem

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
