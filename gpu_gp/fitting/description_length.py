"""Weighing a formula's fit against its size, as a description length in nats.

An extrapolation penalty is added from probes: made-up rows, on which a formula that fits by a pole
or a fast wave gives itself away.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpu_gp.losses import LOSSES, Loss
from gpu_gp.native.compiler import compiled
from gpu_gp.native.elementary import exp, library
from gpu_gp.native.lanes import Lanes, Strip, loop_of
from gpu_gp.native.streams import generator
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import ADD, MUL, SUB, evaluate
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.tokens import FIRST_NUMBER
from gpu_gp.programs.tree import fold

PROBES = 256  # of each of four kinds
NANOSECONDS_PER_PROBE = 1
STEP = 0.4  # in standard deviations, over the fourth root of the rows
OUTREACH = 0.25  # how far past a row a probe may lie, as a share of the way from another


def probe_features(features: Numbers, effective_size: float) -> Numbers:
    """Return real rows; those a step ahead, and a step behind; and mixtures of two rows."""
    rng, rows = generator(0), features.shape[1]
    centres = features[:, np.arange(PROBES) % rows]
    one, other = features[:, rng.integers(rows, size=(2, PROBES))].swapaxes(0, 1)
    steps = (one - other) * STEP / effective_size**0.25
    shares = rng.uniform(-OUTREACH, 0.5, PROBES) + rng.uniform(-0.1, 0.1, one.shape)
    reaches = shares * (other - centres)
    is_flag = ((features == 0) | (features == 1)).all(axis=1, keepdims=True)
    keeps_sign = (features >= 0).all(axis=1, keepdims=True) | (features <= 0).all(
        axis=1, keepdims=True
    )
    room = np.where(is_flag, 0, np.where(keeps_sign, np.abs(centres), np.inf))
    steps, reaches = np.clip(steps, -room / 4, room / 4), np.clip(reaches, -room / 2, room / 2)
    return np.hstack([centres, centres + steps, centres - steps, centres + reaches])


def extrapolation_errors(outputs: Numbers, probes: Rows, threads: int) -> Numbers:
    """Measure each formula's bends and its excursions past the bounds, as a loss.

    That leaves out the probes on which it is not finite, whose number is in a second row.
    """
    found, plan = np.empty((2, len(outputs))), (outputs.astype(float, copy=False), probes.loss)
    low, high = probes.targets[:, 0].tolist()
    share(
        lambda tickets: _errors(tickets, *plan, low, high, probes.parameter, found),
        threads,
        outputs.size * NANOSECONDS_PER_PROBE,
    )
    return found


def _probe_errors(
    loss: Loss, low: Lanes, high: Lanes, parameter: Lanes, *kinds: Strip
) -> list[tuple[Lanes, Lanes]]:
    def is_finite(x: Lanes) -> Lanes:
        return x.call("fabs") < math.inf

    def size(error: Lanes) -> Lanes:
        value = error * error
        if loss.task != "classification":
            value = evaluate(loss.value, library(error), f=error, y=zero, parameter=parameter)
        return is_finite(value).select(value, zero)

    outputs, zero, one = [each.load() for each in kinds], low.like(0), low.like(1)
    bend = outputs[1] + outputs[2] - 2 * outputs[0]
    if loss.task == "classification":  # a bend matters less where the class is all but certain
        root = exp(outputs[0].call("fabs").call("minnum", 6) * 0.5)
        bend = bend / (1.5 * (root + 1 / root))
    beyond = sum((size(x - x.call("maxnum", low).call("minnum", high)) for x in outputs), zero)
    undefined = sum((is_finite(x).select(zero, one) for x in outputs), zero)
    return [(size(bend) + beyond * 0.25, low.like(1 / PROBES)), (undefined, one)]


_sum_probes = loop_of([partial(_probe_errors, loss) for loss in LOSSES.values()], sums=2, lanes=8)


@compiled
def _errors(
    tickets: Tickets,
    outputs: Numbers,
    loss: int,
    low: float,
    high: float,
    parameter: float,
    found: Numbers,
) -> None:
    for at in claimed(tickets, len(outputs), 8):
        row = outputs[at]
        strips = low, high, parameter, row, row[PROBES:], row[2 * PROBES :], row[3 * PROBES :]
        found[0, at], found[1, at] = _sum_probes(loss, PROBES, strips)


NODE_PENALTY = 1.3  # of an average node, where the tree itself is not at hand
NUMBER_PENALTY, INPUT_PENALTY, FUNCTION_PENALTY = 1.3, 1.0, 2.0  # an input's is times log(inputs)
CLASS_MARKUP = 1.3  # on those penalties
LINEAR_TERM_PENALTY = 0.5
FINE_WEIGHT = 0.15
EXTRAPOLATION_LIMIT = 20.0  # in nats: past this, that penalty grows only as a logarithm
UNDEFINED = 14  # times that limit, for not being finite on some probe


@dataclass(frozen=True)
class DescriptionLength:
    loss: Loss
    effective_size: float  # rows of evidence
    inputs: int
    least: float  # losses below this are all the same
    fine: float = 0.0  # what is left below this is likely a file's rounding, so gains count less
    unit: float = 1.0  # a user's own loss, for each unit of squared error

    def nll(self, losses: Any) -> Any:
        """Return the data's own length, up to a constant."""
        if self.loss.task == "classification":
            return self.effective_size * losses
        losses = np.maximum(losses, self.least + 1e-300)
        logs = FINE_WEIGHT * np.log(losses) + (1 - FINE_WEIGHT) * np.log(
            np.maximum(losses, self.fine)
        )
        return self.effective_size / self.loss.power * logs

    def savings(self, nats: float) -> tuple[float, float]:
        """Return what is worth that much: a share of the loss, or an amount of it."""
        effective_size = max(self.effective_size, 10)
        return (
            (0.0, nats / effective_size)
            if self.loss.task == "classification"
            else (self.loss.power * nats / effective_size, 0.0)
        )

    def penalty(self, tokens: Sequence[int]) -> float:
        """Return a tree's length. Adding, subtracting and scaling cost only their operands."""
        numbers = sum(token >= FIRST_NUMBER for token in tokens)
        input_penalty = INPUT_PENALTY * math.log(1 + self.inputs)

        def leaf(token: int) -> tuple[float, bool]:
            return (NUMBER_PENALTY, True) if token >= FIRST_NUMBER else (input_penalty, False)

        def node(opcode: int, operands: Sequence[tuple[float, bool]]) -> tuple[float, bool]:
            penalties, are_numbers = zip(*operands, strict=True)
            is_free = opcode in (ADD, SUB) or (opcode == MUL and any(are_numbers))
            return sum(penalties) + FUNCTION_PENALTY * (not is_free), False

        markup = CLASS_MARKUP if self.loss.task == "classification" else 1.0
        return fold(tokens, leaf, node)[0] * self._surcharge(numbers) * markup

    def linear_penalty(self, terms: int, freedom: float) -> float:
        """Return a linear fit's length, which is low: no search picked it out of millions."""
        return freedom * self._surcharge(freedom) + LINEAR_TERM_PENALTY * terms

    def crowding(self, parameters: Any) -> Any:
        """Return Hurvich and Tsai's factor on a penalty, for few rows."""
        return self.effective_size / np.maximum(self.effective_size - parameters - 1, 1)

    def _surcharge(self, parameters: float) -> float:
        """Return that factor, or a prohibitive one if there is a number for each row."""
        interpolates = parameters > max(self.effective_size - 0.5, 2.5)
        return self.effective_size / 0.1 if interpolates else float(self.crowding(parameters))

    @np.errstate(all="ignore")
    def with_extrapolation_penalty(
        self, losses: Numbers, outputs: Numbers, probes: Rows, threads: int = 1
    ) -> Numbers:
        """Raise the losses for errors on the probes. Enough evidence outweighs any such penalty."""
        (share, amount), limit = (
            self.savings(1.0),
            min(EXTRAPOLATION_LIMIT, self.effective_size / 4),
        )
        errors, undefined = extrapolation_errors(outputs, probes, threads)
        excess = self.unit * errors / (share * losses + amount) / limit
        nats = limit * (np.log1p(np.fmin(excess, 1e30)) + UNDEFINED * (undefined > 0))
        return np.where(losses > self.least, losses * np.exp(share * nats) + amount * nats, losses)
