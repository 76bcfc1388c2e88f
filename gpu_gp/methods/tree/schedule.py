"""How hard a racing search works, and which of two trees it prefers. Both follow from counts."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

NODE_MARGIN = 3  # a search that tries millions of nodes finds many that pay by luck
SURPLUS_NODES = 64
REAL_PATTERN = 0.75  # of the bits that the bare targets take


class ErrorsAndSize(NamedTuple):
    errors: int
    size: int


class SampleDescriptionLength(NamedTuple):
    """Minimum description length: the bits for the tree, and for the rows that it gets wrong."""

    rows: int
    ones: int
    primitives: int

    def prefers(self, challenger: ErrorsAndSize, holder: ErrorsAndSize, is_exact: bool) -> bool:
        if is_exact:
            # An exact fit wins, unless it is far larger than a tree that explains most rows.
            is_pattern = self._bits(holder) < REAL_PATTERN * self._error_bits(self.ones)
            return not is_pattern or challenger.size <= 2 * holder.size + SURPLUS_NODES
        return self._bits(challenger) < self._bits(holder)

    def node_gain(self, errors: int) -> float:
        """Return the error rate that a node should mend, from the bits that each takes."""
        errors = max(1, min(errors, self.rows // 3))
        return NODE_MARGIN * self._node_bits / math.log2(max(2, self.rows / errors - 1)) / self.rows

    @property
    def _node_bits(self) -> float:
        # Half of the nodes are functions, which take few bits, and many trees say the same.
        return math.log2(self.primitives) / 2

    def _bits(self, fit: ErrorsAndSize) -> float:
        return fit.size * self._node_bits + self._error_bits(min(fit.errors, self.rows // 2))

    def _error_bits(self, errors: int) -> float:
        ways = (
            math.lgamma(self.rows + 1)
            - math.lgamma(errors + 1)
            - math.lgamma(self.rows - errors + 1)
        )
        return ways / math.log(2)


LEAST_SAMPLE, MOST_SAMPLE = 4096, 2**20
SAMPLE_STEP = 1.25
RARE = 1 / 128  # below this error rate, keeping the mistakes beats a larger sample
NEARLY_RIGHT = 1 / 16
NOISE_IN_NODES = 3  # the sampling error to aim for, in what an average node gains
PENALTY_SHARE = 0.25  # of the average node's gain, which a new node has to earn
SIZE_OFFSET = 20  # steadies both averages while trees are tiny
GENERATIONS_PER_EFFORT = 15
MOST_EFFORT = 3
LEAST_PATIENCE = 300
MOST_DOUBLINGS = 2
SEMANTIC_INTERVAL, FEW_INPUTS = 4, 20
MOST_SEMANTIC_WORK, LEAST_SEMANTIC_WORK = 2**17, 2**10  # words, for each tree in the population


@dataclass(frozen=True)
class Schedule:
    started_at: int = 0  # the generation of the last fresh start
    improved_at: int = 0
    starts: int = 0  # before this one
    lowest: float = float("inf")  # error rate, since the start
    effort: float = 0  # rises while the search is stuck
    sample: int = LEAST_SAMPLE
    penalty: float = 0  # of a node, as an error rate

    def after(
        self, generation: int, rate: float, size: int, chance: float, least_gain: float
    ) -> "Schedule":
        """Adapt to the leader's error rate and size, and the error rate of a constant.

        On a sample, a node that mends less than `least_gain` is likely to fit those rows alone.
        """
        is_better = rate < self.lowest
        effort = self.effort + (-1 if is_better else 1 / GENERATIONS_PER_EFFORT)
        effort = min(max(effort, 0), MOST_EFFORT)
        # With nothing gained yet, nodes are free, and so trees can drift across a plateau.
        gain, nodes = max(chance - rate, 0), size + SIZE_OFFSET
        wanted = rate * (nodes / NOISE_IN_NODES / gain) ** 2 if gain else MOST_SAMPLE
        wanted = LEAST_SAMPLE if rate < RARE else wanted
        sample = min(max(wanted, self.sample / SAMPLE_STEP), self.sample * SAMPLE_STEP)
        penalty = min(PENALTY_SHARE * gain / nodes, max(PENALTY_SHARE * rate / nodes, least_gain))
        return replace(
            self,
            improved_at=generation if is_better else self.improved_at,
            lowest=min(rate, self.lowest),
            effort=effort,
            sample=int(min(max(sample, LEAST_SAMPLE), MOST_SAMPLE)),
            penalty=penalty / 2**effort,
        )

    def population(self, first: int) -> int:
        """Return the population: up to twice as large while stuck, and more after fresh starts."""
        doublings = self.effort / MOST_EFFORT + min(self.starts / 4, MOST_DOUBLINGS)
        return int(first * 2**doublings)

    @property
    def semantic_work(self) -> int:
        """What semantic mutation may spend. It is greedy, so it yields to breeding when stuck."""
        ratio = LEAST_SEMANTIC_WORK / MOST_SEMANTIC_WORK
        return int(MOST_SEMANTIC_WORK * ratio ** (self.effort / MOST_EFFORT))

    def wants_semantic_mutation(self, generation: int, inputs: int) -> bool:
        """Use it now and then while stuck, and always while gaining among many inputs.

        Among few, random mutations try most pairs of inputs anyway, and lead to smaller trees.
        """
        idle = generation - 1 - self.improved_at
        if idle >= SEMANTIC_INTERVAL:
            return idle % SEMANTIC_INTERVAL == 0
        return inputs > FEW_INPUTS

    def needs_hard_cases(self, rate: float) -> bool:
        """At higher error rates, weight on the leader's mistakes only makes the search churn."""
        return 0 < rate < (NEARLY_RIGHT if self.effort == MOST_EFFORT else RARE)

    def has_given_up(self, generation: int) -> bool:
        """Tell whether the search has been stuck for longer than it took to get there."""
        return generation - self.improved_at > max(
            LEAST_PATIENCE, self.improved_at - self.started_at
        )

    def restated(self, generation: int) -> "Schedule":
        """Forget earlier error rates, which counterexamples have made incomparable."""
        return replace(self, improved_at=generation, lowest=float("inf"))

    def fresh_start(self, generation: int) -> "Schedule":
        return Schedule(started_at=generation, improved_at=generation, starts=self.starts + 1)
