"""Choosing between trees on a sample, where fewer errors may only mean noise learnt by heart."""

import math
from typing import NamedTuple

NODE_MARGIN = 3  # a search that tries millions of nodes finds many that pay by luck
SURPLUS_NODES = 64
REAL_PATTERN = 0.75  # of the bits that the bare targets take


class Fit(NamedTuple):
    errors: int
    size: int


class Occam(NamedTuple):
    """Minimum description length: the bits for the tree, and for the rows that it gets wrong."""

    rows: int
    ones: int
    primitives: int

    def prefers(self, challenger: Fit, holder: Fit, is_exact: bool) -> bool:
        if is_exact:
            # An exact fit wins, unless it is far larger than a tree that explains most rows.
            is_pattern = self._bits(holder) < REAL_PATTERN * self._error_bits(self.ones)
            return not is_pattern or challenger.size <= 2 * holder.size + SURPLUS_NODES
        return self._bits(challenger) < self._bits(holder)

    def node_worth(self, errors: int) -> float:
        """The error rate that a node should mend, from the bits that each takes."""
        errors = max(1, min(errors, self.rows // 3))
        return NODE_MARGIN * self._node_bits / math.log2(max(2, self.rows / errors - 1)) / self.rows

    @property
    def _node_bits(self) -> float:
        # Half of the nodes are functions, which take few bits, and many trees say the same.
        return math.log2(self.primitives) / 2

    def _bits(self, fit: Fit) -> float:
        return fit.size * self._node_bits + self._error_bits(min(fit.errors, self.rows // 2))

    def _error_bits(self, errors: int) -> float:
        ways = (
            math.lgamma(self.rows + 1)
            - math.lgamma(errors + 1)
            - math.lgamma(self.rows - errors + 1)
        )
        return ways / math.log(2)
