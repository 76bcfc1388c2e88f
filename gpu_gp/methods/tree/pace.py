"""How hard a racing search works. It adapts from error counts alone, never from the clock."""

from dataclasses import dataclass, replace

from gpu_gp.storable import storable

LEAST_SAMPLE, MOST_SAMPLE = 4096, 2**20
SAMPLE_STEP = 1.25
RARE = 1 / 128  # below this error rate, keeping the mistakes beats a larger sample
NEARLY_RIGHT = 1 / 16
NOISE_IN_NODES = 3  # the sampling error to aim for, in what an average node gains
PRICE_SHARE = 0.25  # of the average node's gain, which a new node has to earn
SIZE_OFFSET = 20  # steadies both averages while trees are tiny
GENERATIONS_AN_EFFORT = 15
MOST_EFFORT = 3
LEAST_PATIENCE = 300
MOST_DOUBLINGS = 2


@storable("pace")
@dataclass(frozen=True)
class Pace:
    started_at: int = 0  # the generation of the last fresh start
    improved_at: int = 0
    starts: int = 0  # before this one
    lowest: float = float("inf")  # error rate, since the start
    effort: float = 0  # rises while the search is stuck
    sample: int = LEAST_SAMPLE
    price: float = 0  # of a node, as an error rate

    def after(self, generation: int, rate: float, size: int, chance: float, worth: float) -> "Pace":
        """Given the leader's error rate and size, and the error rate of a constant.

        On a sample, a node that mends less than `worth` is likely to fit those rows alone.
        """
        is_better = rate < self.lowest
        effort = self.effort + (-1 if is_better else 1 / GENERATIONS_AN_EFFORT)
        effort = min(max(effort, 0), MOST_EFFORT)
        # With nothing gained yet, nodes are free, and so trees can drift across a plateau.
        gain, nodes = max(chance - rate, 0), size + SIZE_OFFSET
        wanted = rate * (nodes / NOISE_IN_NODES / gain) ** 2 if gain else MOST_SAMPLE
        wanted = LEAST_SAMPLE if rate < RARE else wanted
        sample = min(max(wanted, self.sample / SAMPLE_STEP), self.sample * SAMPLE_STEP)
        price = min(PRICE_SHARE * gain / nodes, max(PRICE_SHARE * rate / nodes, worth))
        return replace(
            self,
            improved_at=generation if is_better else self.improved_at,
            lowest=min(rate, self.lowest),
            effort=effort,
            sample=int(min(max(sample, LEAST_SAMPLE), MOST_SAMPLE)),
            price=price / 2**effort,
        )

    def population(self, first: int) -> int:
        """Up to twice as large while stuck, and larger after each fresh start."""
        doublings = self.effort / MOST_EFFORT + min(self.starts / 4, MOST_DOUBLINGS)
        return int(first * 2**doublings)

    def needs_hard_cases(self, rate: float) -> bool:
        """At higher error rates, weight on the leader's mistakes only makes the search churn."""
        return 0 < rate < (NEARLY_RIGHT if self.effort == MOST_EFFORT else RARE)

    def has_given_up(self, generation: int) -> bool:
        """Stuck for longer than it took to get there."""
        return generation - self.improved_at > max(
            LEAST_PATIENCE, self.improved_at - self.started_at
        )

    def restated(self, generation: int) -> "Pace":
        """After counterexamples, which make earlier error rates incomparable."""
        return replace(self, improved_at=generation, lowest=float("inf"))

    def fresh_start(self, generation: int) -> "Pace":
        return Pace(started_at=generation, improved_at=generation, starts=self.starts + 1)
