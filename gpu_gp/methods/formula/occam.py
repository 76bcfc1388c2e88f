"""Weighing a formula's fit against its size, as a description length in nats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_gp.methods.formula.probes import wildness
from gpu_gp.primitives import ADD, MUL, SUB
from gpu_gp.problems.rows import Numbers, Rows
from gpu_gp.programs.tokens import FIRST_NUMBER
from gpu_gp.programs.tree import fold

NODE_PRICE = 1.3  # of an average node, where the tree itself is not at hand
NUMBER_PRICE, INPUT_PRICE, FUNCTION_PRICE = 1.3, 1.0, 2.0  # an input's is times log(inputs)
CLASS_MARKUP = 1.3  # on those prices
LINEAR_TERM_PRICE = 0.5
FINE_WEIGHT = 0.15
DOUBT = 20.0  # in nats: past this, wildness counts only by its logarithm
UNDEFINED = 14  # times DOUBT, for not being finite on some probe


@dataclass(frozen=True)
class Occam:
    loss: str
    worth: float  # rows of evidence
    inputs: int
    least: float  # losses below this are all the same
    fine: float = 0.0  # what is left below this is likely a file's rounding, so gains count less
    unit: float = 1.0  # a user's own loss, for each unit of squared error

    def misfit(self, losses: Any) -> Any:
        """The data's own length, up to a constant."""
        if self.loss == "log_loss":
            return self.worth * losses
        losses = np.maximum(losses, self.least + 1e-300)
        logs = FINE_WEIGHT * np.log(losses) + (1 - FINE_WEIGHT) * np.log(
            np.maximum(losses, self.fine)
        )
        return self.worth / self._power * logs

    def savings(self, nats: float) -> tuple[float, float]:
        """What is worth that much: a share of the loss, or an amount of it."""
        worth = max(self.worth, 10)
        return (0.0, nats / worth) if self.loss == "log_loss" else (self._power * nats / worth, 0.0)

    @property
    def _power(self) -> int:
        return 2 if self.loss == "mse" else 1

    def price(self, tokens: Sequence[int]) -> float:
        """Adding, subtracting and scaling by a number cost nothing beyond their operands."""
        numbers = sum(token >= FIRST_NUMBER for token in tokens)
        input_price = INPUT_PRICE * math.log(1 + self.inputs)

        def leaf(token: int) -> tuple[float, bool]:
            return (NUMBER_PRICE, True) if token >= FIRST_NUMBER else (input_price, False)

        def node(opcode: int, operands: Sequence[tuple[float, bool]]) -> tuple[float, bool]:
            prices, are_numbers = zip(*operands, strict=True)
            is_free = opcode in (ADD, SUB) or (opcode == MUL and any(are_numbers))
            return sum(prices) + FUNCTION_PRICE * (not is_free), False

        markup = CLASS_MARKUP if self.loss == "log_loss" else 1.0
        return fold(tokens, leaf, node)[0] * self._surcharge(numbers) * markup

    def linear_price(self, terms: int, freedom: float) -> float:
        """Less than other formulas pay, since no search picked it out of millions."""
        return freedom * self._surcharge(freedom) + LINEAR_TERM_PRICE * terms

    def crowding(self, parameters: Any) -> Any:
        """Hurvich and Tsai's factor on a price, for few rows."""
        return self.worth / np.maximum(self.worth - parameters - 1, 1)

    def _surcharge(self, parameters: float) -> float:
        """With a number for each row, any fit is exact."""
        interpolates = parameters > max(self.worth - 0.5, 2.5)
        return self.worth / 0.1 if interpolates else float(self.crowding(parameters))

    @np.errstate(all="ignore")
    def doubted(self, losses: Numbers, outputs: Numbers, probes: Rows) -> Numbers:
        """The losses, raised for wildness on the probes. Enough evidence outweighs any doubt."""
        share, amount = self.savings(1.0)
        limit, is_undefined = min(DOUBT, self.worth / 4), ~np.isfinite(outputs).all(axis=1)
        wild = self.unit * wildness(outputs, probes, self.loss) / (share * losses + amount) / limit
        nats = limit * (np.log1p(np.fmin(wild, 1e30)) + UNDEFINED * is_undefined)
        return np.where(losses > self.least, losses * np.exp(share * nats) + amount * nats, losses)
