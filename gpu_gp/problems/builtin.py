"""The problems that come with gpu-gp."""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from gpu_gp.errors import unknown
from gpu_gp.problems.problem import Problem


def multiplexer(address_bits: int) -> Problem:
    address = tuple(f"a{i}" for i in range(address_bits))
    data = tuple(f"d{i}" for i in range(2**address_bits))
    return Problem(
        name=f"mux{len(address) + len(data)}",
        description=f"the one of {len(data)} data bits that the address selects",
        inputs=address + data,
        outputs=("out",),
        definition=partial(_select, address_bits),
        functions=("and", "or", "not", "if"),
    )


def even_parity(inputs: int) -> Problem:
    return Problem(
        name=f"parity{inputs}",
        description="true when an even number of the inputs are",
        inputs=tuple(f"d{i}" for i in range(inputs)),
        outputs=("out",),
        definition=_is_even,
        functions=("and", "or", "nand", "nor"),
    )


def _select(address_bits: int, leaves: Sequence[Any]) -> list[tuple[Any, Any]]:
    _, true, *inputs = leaves
    data = inputs[address_bits:]
    for bit in inputs[:address_bits]:
        data = [low ^ (bit & (low ^ high)) for low, high in zip(data[::2], data[1::2], strict=True)]
    return [(data[0], true)]


def _is_even(leaves: Sequence[Any]) -> list[tuple[Any, Any]]:
    _, true, *inputs = leaves
    return [(reduce(operator.xor, inputs, true), true)]


MULTIPLEXERS = {f"mux{bits + 2**bits}": partial(multiplexer, bits) for bits in range(1, 5)}
PARITIES = {f"parity{inputs}": partial(even_parity, inputs) for inputs in range(2, 21)}
BUILT_IN = MULTIPLEXERS | PARITIES


def built_in(name: str) -> Problem:
    if name not in BUILT_IN:
        raise unknown("problem", name, BUILT_IN)
    return BUILT_IN[name]()
