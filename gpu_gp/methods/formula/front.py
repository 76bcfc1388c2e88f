"""The best formula found for each size."""

from collections.abc import Iterable
from typing import NamedTuple

from gpu_gp.programs.tree import Tree
from gpu_gp.storable import storable

LEAST_GAIN = 0.05  # in nats: less is the same formula, fitted again


@storable("candidate")
class Candidate(NamedTuple):
    tree: Tree
    loss: float
    misfit: float  # in nats, doubts included
    price: float
    link: int = 0  # the number of the island that found it

    @property
    def score(self) -> float:
        return self.misfit + self.price


@storable("front")
class Front(tuple[Candidate, ...]):
    """In order of size. Each fits better than all before it, or is a better choice."""

    def admitting(self, candidates: Iterable[Candidate]) -> "Front":
        ranked = [(len(x.tree), x.score - LEAST_GAIN, x) for x in self]
        ranked += [(len(x.tree), x.score, x) for x in candidates]
        kept: list[Candidate] = []
        misfit = score = float("inf")
        for size, _, each in sorted(ranked, key=lambda entry: entry[:2]):
            is_better = each.misfit < misfit - LEAST_GAIN or each.score < score - LEAST_GAIN
            if is_better and not (kept and size == len(kept[-1].tree)):
                kept.append(each)
                misfit, score = min(misfit, each.misfit), min(score, each.score)
        return Front(kept)

    @property
    def choice(self) -> Candidate:
        return min(self, key=lambda each: each.score)
