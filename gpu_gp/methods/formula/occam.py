"""Weighing a formula's fit against its size, as a description length in nats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_gp.methods.formula.sums import ADD, MUL, SUB
from gpu_gp.problems.rows import Numbers, Rows
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER

NODE_PRICE = 0.8  # of an average node, where the tree itself is not at hand
NUMBER_PRICE, INPUT_PRICE, FUNCTION_PRICE = 1.0, 0.6, 1.5  # an input's is times log(inputs)
WORST_DOUBT = 4.0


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
        return (nats + INPUT_PRICE * math.log(1 + self.inputs) * inputs) * self.crowding(numbers)

    def crowding(self, parameters: float) -> float:
        """Hurvich and Tsai's correction for few rows."""
        return self.worth / max(self.worth - parameters - 1, 1)

    def doubts(self, outputs: Numbers, probes: Rows, losses: Numbers) -> Numbers:
        """Factors on the losses, for running wild between the rows, as a pole does."""
        low, high = probes.targets[:, 0]
        with np.errstate(all="ignore"):
            beyond = np.abs(outputs - np.clip(outputs, low, high)) ** self._power
            return np.asarray(np.fmin(1 + beyond.mean(axis=1) / (losses + 1e-300), WORST_DOUBT))
