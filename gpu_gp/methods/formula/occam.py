"""Weighing a formula's fit against its size, as a description length in nats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_gp.methods.formula.probes import wildness
from gpu_gp.methods.formula.sums import ADD, MUL, SUB
from gpu_gp.problems.rows import Numbers, Rows
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER

NODE_PRICE = 1.3  # of an average node, where the tree itself is not at hand
NUMBER_PRICE, INPUT_PRICE, FUNCTION_PRICE = 1.3, 1.0, 2.5  # an input's is times log(inputs)
LINEAR_TERM_PRICE = 0.5
DOUBT = 20.0  # in nats: past this, wildness counts only by its logarithm


@dataclass(frozen=True)
class Occam:
    loss: str
    worth: float  # rows of evidence
    inputs: int
    least: float  # losses below this are all the same

    def misfit(self, losses: Any) -> Any:
        """The data's own length, up to a constant."""
        if self.loss == "log_loss":
            return self.worth * losses
        return self.worth / self._power * np.log(np.maximum(losses, self.least + 1e-300))

    def savings(self, nats: float) -> tuple[float, float]:
        """What is worth that much: a share of the loss, or an amount of it."""
        worth = max(self.worth, 10)
        return (0.0, nats / worth) if self.loss == "log_loss" else (self._power * nats / worth, 0.0)

    @property
    def _power(self) -> int:
        return 2 if self.loss == "mse" else 1

    def price(self, tokens: Sequence[int]) -> float:
        numbers = sum(token >= FIRST_NUMBER for token in tokens)
        inputs = sum(token >= FIRST_LEAF for token in tokens) - numbers
        functions = sum(token < FIRST_LEAF and token not in (ADD, SUB, MUL) for token in tokens)
        products = max(0, tokens.count(MUL) - numbers)
        nats = NUMBER_PRICE * numbers + FUNCTION_PRICE * (functions + products)
        return (nats + INPUT_PRICE * math.log(1 + self.inputs) * inputs) * self._crowding(numbers)

    def linear_price(self, terms: int, freedom: float) -> float:
        """Less than other formulas pay, since no search picked it out of millions."""
        return freedom * self._crowding(freedom) + LINEAR_TERM_PRICE * terms

    def _crowding(self, parameters: float) -> float:
        """Hurvich and Tsai's correction for few rows."""
        return self.worth / max(self.worth - parameters - 1, 1)

    @np.errstate(all="ignore")
    def doubted(self, losses: Numbers, outputs: Numbers, probes: Rows) -> Numbers:
        """The losses, raised for wildness on the probes. Enough evidence outweighs any doubt."""
        share, amount = self.savings(1.0)
        nats = wildness(outputs, probes, self.loss) / (share * losses + amount)
        limit = min(DOUBT, self.worth / 4)
        nats = limit * np.log1p(np.where(nats < np.inf, nats, 1e6 * limit) / limit)
        return np.where(losses > self.least, losses * np.exp(share * nats) + amount * nats, losses)
