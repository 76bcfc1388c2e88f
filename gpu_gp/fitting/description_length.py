"""Weighing a formula's fit against its size, as a description length in nats.

Made-up rows, on which a formula that fits by a pole or a fast wave gives itself away.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_gp.losses import Loss
from gpu_gp.native.streams import generator
from gpu_gp.primitives import ADD, MUL, SUB
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.computing import NUMPY
from gpu_gp.programs.tokens import FIRST_NUMBER
from gpu_gp.programs.tree import fold

PROBES = 256  # of each of four kinds
STEP = 0.4  # in standard deviations, over the fourth root of the rows
OUTREACH = 0.25  # how far past a row a probe may lie, as a share of the way from another


def probe_features(features: Numbers, effective_size: float) -> Numbers:
    """Real rows; those a step ahead, and a step behind; and mixtures of two rows."""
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


@np.errstate(all="ignore")
def extrapolation_error(outputs: Numbers, probes: Rows, loss: Loss) -> Numbers:
    """For each row of `outputs`, its bends and its excursions past the bounds, as a loss.

    Outputs that are not finite are passed over.
    """
    centres, ahead, behind, _ = outputs.reshape(len(outputs), 4, PROBES).swapaxes(0, 1)
    bends, (low, high) = ahead + behind - 2 * centres, probes.targets[:, 0]
    beyond = outputs - np.clip(outputs, low, high)
    if loss.task == "classification":
        bends = bends / np.cosh(np.clip(centres, -6, 6) / 2) / 3
    return _mean_size(bends, loss) + _mean_size(beyond, loss)


def _mean_size(errors: Numbers, loss: Loss) -> Numbers:
    is_squared = loss.is_quadratic or loss.task == "classification"
    sizes = np.square(errors, out=errors) if is_squared else loss.of(NUMPY, errors, 0.0)
    means: Numbers = sizes.mean(axis=1)
    is_undefined = ~np.isfinite(means)
    means[is_undefined] = np.nan_to_num(sizes[is_undefined], posinf=0).mean(axis=1)
    return means


NODE_PENALTY = 1.3  # of an average node, where the tree itself is not at hand
NUMBER_PENALTY, INPUT_PENALTY, FUNCTION_PENALTY = 1.3, 1.0, 2.0  # an input's is times log(inputs)
CLASS_MARKUP = 1.3  # on those prices
LINEAR_TERM_PENALTY = 0.5
FINE_WEIGHT = 0.15
EXTRAPOLATION_LIMIT = 20.0  # in nats: past this, wildness counts only by its logarithm
UNDEFINED = 14  # times DOUBT, for not being finite on some probe


@dataclass(frozen=True)
class DescriptionLength:
    loss: Loss
    effective_size: float  # rows of evidence
    inputs: int
    least: float  # losses below this are all the same
    fine: float = 0.0  # what is left below this is likely a file's rounding, so gains count less
    unit: float = 1.0  # a user's own loss, for each unit of squared error

    def nll(self, losses: Any) -> Any:
        """The data's own length, up to a constant."""
        if self.loss.task == "classification":
            return self.effective_size * losses
        losses = np.maximum(losses, self.least + 1e-300)
        logs = FINE_WEIGHT * np.log(losses) + (1 - FINE_WEIGHT) * np.log(
            np.maximum(losses, self.fine)
        )
        return self.effective_size / self.loss.power * logs

    def savings(self, nats: float) -> tuple[float, float]:
        """What is worth that much: a share of the loss, or an amount of it."""
        effective_size = max(self.effective_size, 10)
        return (
            (0.0, nats / effective_size)
            if self.loss.task == "classification"
            else (self.loss.power * nats / effective_size, 0.0)
        )

    def penalty(self, tokens: Sequence[int]) -> float:
        """Adding, subtracting and scaling by a number cost nothing beyond their operands."""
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
        """Less than other formulas pay, since no search picked it out of millions."""
        return freedom * self._surcharge(freedom) + LINEAR_TERM_PENALTY * terms

    def crowding(self, parameters: Any) -> Any:
        """Hurvich and Tsai's factor on a price, for few rows."""
        return self.effective_size / np.maximum(self.effective_size - parameters - 1, 1)

    def _surcharge(self, parameters: float) -> float:
        """With a number for each row, any fit is exact."""
        interpolates = parameters > max(self.effective_size - 0.5, 2.5)
        return self.effective_size / 0.1 if interpolates else float(self.crowding(parameters))

    @np.errstate(all="ignore")
    def with_extrapolation_penalty(
        self, losses: Numbers, outputs: Numbers, probes: Rows
    ) -> Numbers:
        """The losses, raised for wildness on the probes. Enough evidence outweighs any doubt."""
        share, amount = self.savings(1.0)
        limit, is_undefined = (
            min(EXTRAPOLATION_LIMIT, self.effective_size / 4),
            ~np.isfinite(outputs).all(axis=1),
        )
        wild = (
            self.unit
            * extrapolation_error(outputs, probes, self.loss)
            / (share * losses + amount)
            / limit
        )
        nats = limit * (np.log1p(np.fmin(wild, 1e30)) + UNDEFINED * is_undefined)
        return np.where(losses > self.least, losses * np.exp(share * nats) + amount * nats, losses)
