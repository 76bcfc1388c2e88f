"""Comparing a newly compiled kernel with the NumPy backend, on a few programs for each operation.

The inputs are small multiples of 1/8, which every precision holds exactly. So no comparison can tip
the other way, nothing is subnormal, and only rounding is left to differ.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend, Vote
from gpu_gp.backends.kernel import Variant
from gpu_gp.backends.reference import NumpyBackend
from gpu_gp.losses import LOSSES
from gpu_gp.primitives import COPY, MUL, OPERATIONS
from gpu_gp.problems.cases import Cases, Window
from gpu_gp.problems.features import Numbers, Rows, rows_of
from gpu_gp.programs.packed import (
    DESTINATION,
    FIRST_CONSTANT,
    RUNNING,
    A,
    B,
    C,
    NormalEquations,
    PackedSums,
    Programs,
)
from gpu_gp.programs.tokens import FIRST_INPUT

WORDS, ROWS = 130, 520  # enough to end part of the way through a second tile or chunk
TOLERANCES = {"float32": 1e-2, "float64": 1e-6, "int64": 1e-9}  # slopes lose half of the digits
FACTOR, SLOT = -3.0, 1
POSITIVE, SIGNED = FIRST_INPUT, FIRST_INPUT + 3  # each is the first of three inputs


@np.errstate(all="ignore")
def passes_self_test(backend: Backend, variant: Variant) -> bool:
    """Whether `backend` is right on calls that use this variant of the kernel and no other."""
    found, wanted = (trial_results(each, variant) for each in (backend, NumpyBackend()))
    if variant.result == "VOTES":
        return bool(np.allclose(found, wanted, rtol=1e-4, atol=0.01))
    if variant.dtype == "uint64":
        return np.array_equal(found, wanted)
    tolerance = TOLERANCES[variant.dtype]
    scale = (
        _scale_of_normal_equations(wanted)
        if variant.result == "NORMAL_EQUATIONS"
        else 1 + np.abs(wanted)
    )
    is_close = (np.abs(found - wanted) <= tolerance * scale) & np.isfinite(wanted)
    return bool((is_close | (found == wanted) | np.isnan(found) & np.isnan(wanted)).all())


def trial_results(backend: Backend, variant: Variant) -> NDArray[Any]:
    """Make a small call of the kind that a variant serves, and return what it gives."""
    if variant.result == "VOTES":
        rows = np.random.default_rng(0).normal(size=64 * WORDS).astype(np.float32)
        vote = Vote(_programs(variant, POSITIVE), np.array([0.5, -2, 1]), rows, is_paired=True)
        nll, pulls, curvatures = backend.vote(vote, _cases())
        return np.concatenate([[nll], pulls, curvatures.ravel()])
    if variant.dtype == "uint64":
        calls = {"ERRORS": backend.errors, "MATCHES": backend.matches, "OUTPUTS": backend.outputs}
        parts = _cases(), Window.of(_cases(), WORDS - 5, 4)
        return np.hstack([calls[variant.result](_programs(variant, POSITIVE), x) for x in parts])
    if variant.result == "NORMAL_EQUATIONS":
        sums = _sums(_programs(variant, POSITIVE))
        return _unshifted(
            backend.normal_equations(sums, np.arange(len(sums.counts)), _rows(variant))
        )
    call = backend.losses if variant.result == "LOSSES" else backend.values
    return call(_programs(variant, POSITIVE, SIGNED), _rows(variant))


def _programs(variant: Variant, *first_inputs: int) -> Programs:
    """Each operation on a slot, the running value and an input; a number is then scaled."""

    def entry(opcode: int, destination: int, *operands: int) -> int:
        a, b, c, *_ = *operands, operands[-1], operands[-1]
        return opcode | destination << DESTINATION | a << A | b << B | c << C

    is_numeric = variant.dtype != "uint64"
    rows = [
        [entry(COPY, SLOT, first), entry(COPY, RUNNING, first + 1)]
        + [entry(opcode, RUNNING, *(SLOT, RUNNING, first + 2)[: operation.arity])]
        + [entry(MUL, RUNNING, RUNNING, FIRST_CONSTANT)] * is_numeric
        for first in first_inputs
        for opcode, operation in enumerate(OPERATIONS)
        if variant.opcodes >> opcode & 1
    ]
    lengths, targets = np.full(len(rows), len(rows[0]), np.int32), np.arange(len(rows)) % 2
    constants = np.full((len(rows), int(is_numeric)), FACTOR)
    entries = np.array(rows, np.uint64).view(np.int64)
    return Programs(entries, lengths, targets.astype(np.int32), constants)


def _cases() -> Cases:
    words = np.random.default_rng(0).integers(2**64, size=(9, WORDS), dtype=np.uint64)
    return Cases(words[:5], words[5:7], words[7:], 64 * WORDS)


def _rows(variant: Variant) -> Rows:
    rng = np.random.default_rng(0)
    inputs = np.vstack([rng.integers(4, 12, (3, ROWS)), rng.integers(-8, 8, (3, ROWS))])
    inputs[4] |= 1  # never 0, and as an exponent never whole
    features = inputs if variant.dtype == "int64" else inputs / 8
    loss = replace(list(LOSSES.values())[variant.loss], parameter=variant.parameter)
    rows = rows_of(features, rng.random((2, ROWS)), 1 + rng.random(ROWS), loss, variant.dtype)
    return rows._replace(tiny=1.0)  # or a row that fits closely would magnify the rounding


def _sums(terms: Programs) -> PackedSums:
    """Two programs to a sum, with their constants free."""
    count = -(-len(terms.lengths) // 2)
    return PackedSums(
        terms.only(np.arange(2 * count) % len(terms.lengths)),
        free=np.ones((count, 2), np.int32),
        counts=np.full(count, 2, np.int32),
        columns=np.full(count, 6, np.int32),
        weights=np.tile([0.5, 0.03, -0.02], (count, 1)),
    )


def _unshifted(normal_equations: NormalEquations) -> Numbers:
    """(sums, n, n + 1): the products of the columns themselves, and then the loss, repeated.

    Backends may shift the columns by the values of different rows.
    """
    blocks = normal_equations.values.reshape(len(normal_equations.starts) - 1, 6, 7)
    products = np.tril(blocks[:, :, :-1]) + np.tril(blocks[:, :, :-1], -1).mT
    adding_shifts = np.tile(np.eye(6), (len(blocks), 1, 1))
    adding_shifts[:, 1:-1, 0] = blocks[:, 1:-1, -1]
    losses = blocks[:, :1, -1:].repeat(6, axis=1)
    return np.concatenate([adding_shifts @ products @ adding_shifts.mT, losses], axis=2)


def _scale_of_normal_equations(blocks: Numbers) -> Numbers:
    """A product is as accurate as its two columns are long, however much of it cancels."""
    norms = np.sqrt(np.abs(blocks.diagonal(axis1=1, axis2=2)))
    return np.concatenate([norms[:, :, None] * norms[:, None], blocks[:, :, -1:]], axis=2)
