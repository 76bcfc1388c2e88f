"""An island: one pool of sums that are fitted to one transform of the target."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.loop import Statistics
from gpu_gp.engine.stored import Stored, padded, require, unpadded
from gpu_gp.fitting.description_length import NODE_PENALTY
from gpu_gp.fitting.fitter import FitOptions
from gpu_gp.fitting.noise import Likelihood
from gpu_gp.fitting.objective import OwnLoss
from gpu_gp.fitting.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.formula.breeding import LONGEST_TERM, breed
from gpu_gp.methods.formula.candidates import CandidateScorer
from gpu_gp.methods.formula.edits import OperatorSet
from gpu_gp.methods.formula.own_loss import with_perturbed_weights
from gpu_gp.methods.formula.pool import Pool, as_population, own_children
from gpu_gp.methods.formula.reduction import Reduction
from gpu_gp.methods.formula.seeding import closed_series, terms_for
from gpu_gp.methods.formula.targets import Target, Weighting, target_of
from gpu_gp.methods.formula.transforms import TargetTransform
from gpu_gp.native.streams import draw_key
from gpu_gp.operators.custom import select
from gpu_gp.operators.mutation import mutation_weights
from gpu_gp.operators.options import TreeOptions
from gpu_gp.operators.types import Types
from gpu_gp.primitives import DIV, FUNCTIONS, MUL
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_LEAF
from gpu_gp.records import Record

CHILDREN, FEWEST_CHILDREN, OWN_CHILDREN, REDUCED_CHILDREN = 2000, 32, 200, 600
CHILD_ROWS = 2**21  # a first generation's work, at most, where the population adapts
MANY_ROWS, MOST_DOUBLINGS = 2**13, 3
DOUBLING_GENERATIONS, DOUBLING_IDLE = 24, 8
PLAIN_DRAWS, PLAIN_IDLE, PLAIN_SIZE = 3, 3, 60  # about a third of the children have no numbers
PLAIN_ROWS = 128  # on fewer, numbers are not what lets a wrong formula fit
FIT_STEPS = 4
PRUNING_PENALTY = 0.5
SLACK_NODES = 6  # that simplifying may take off
MOST_NODES = 256
SEEDED, MOST_SEEDING_ROWS = 4, 2**13
CLEAN = 1e-3  # a share of the variance so small that the table may have no noise


@dataclass(frozen=True)
class Island:
    """What changes from one generation to the next."""

    rows: int
    precision: str
    pool: Pool = field(default_factory=Pool.bare)
    epoch: int = 0  # restarts so far
    mark: float = np.inf  # the pool's best score when it last made headway
    idle: int = 0  # generations since, each counted by its growth
    is_nearly_exact: bool = False
    credit: float = 0.0  # toward its next turn
    seen: frozenset[float] = frozenset()  # the losses of those that the front was last offered
    weighting: Weighting | None = Weighting()  # that the pool was fitted under, if it is known

    @property
    def has_groups(self) -> bool:
        """Whether its sums are of groups of inputs."""
        return bool(self.weighting and self.weighting.reduction)

    def stored(self) -> Record:
        sums, losses, _, ranks = self.pool
        return {
            "rows": self.rows,
            "precision": self.precision,
            "epoch": self.epoch,
            "mark": self.mark,
            "idle": self.idle,
            "is_nearly_exact": self.is_nearly_exact,
            "credit": self.credit,
            "seen": sorted(self.seen),
            "weighting": self.weighting and self.weighting.stored(),
            "tokens": unpadded(sums.tokens, sums.lengths),
            "ends": sums.ends,
            "counts": sums.counts,
            "weights": unpadded(sums.weights, sums.counts + 1),
            "losses": losses,
            "ranks": ranks,
        }

    @classmethod
    def restored(cls, stored: Stored) -> "Island":
        counts = stored.array("counts", np.int32, None, least=0, most=MOST_TERMS)
        ends = stored.array("ends", np.int32, count := len(counts), MOST_TERMS + 1)
        require(count and not ends[:, 0].any() and stored["precision"] in ("float32", "float64"))
        tokens = stored.postfix("tokens", unpadded(np.diff(ends), counts))
        weights = padded(stored.array("weights", np.float64, None), counts + 1, MOST_TERMS + 1)
        sums = Sums(padded(tokens, ends[np.arange(count), counts]), ends, counts, weights)
        losses = stored.array("losses", np.float64, count, least=0)
        pool = Pool(sums, losses, sums.sizes, stored.array("ranks", np.intp, count, least=0))
        progress = (stored[key] for key in ("epoch", "mark", "idle", "is_nearly_exact", "credit"))
        island = cls(stored["rows"], stored["precision"], pool, *progress)
        weighting = stored["weighting"] and Weighting.restored(stored.part("weighting"))
        return replace(island, seen=frozenset(stored["seen"]), weighting=weighting)


@dataclass(frozen=True)
class IslandBreeder:
    """Breeds one island, and holds what stays the same between its generations."""

    number: int
    transform: TargetTransform
    scorer: CandidateScorer
    settings: TreeOptions
    is_reduced: bool = False  # it works on groups of inputs, when some are known

    @cached_property
    def operator_set(self) -> OperatorSet:
        samples, grammar = self.scorer.samples, self.scorer.grammar
        inputs = FIRST_INPUT + samples.useful
        mix = {} if callable(self.settings.mutation) else self.settings.mutation

        def allowed(*tokens: int) -> NDArray[np.uint16]:
            return np.array([token for token in tokens if token in grammar.primitives], np.uint16)

        products = np.append(np.uint16(MUL), allowed(MUL, DIV)[-1:])
        return OperatorSet(
            grammar._replace(max_nodes=4 * LONGEST_TERM, max_depth=4 * LONGEST_TERM),
            Types.of(grammar),
            np.array(inputs if len(inputs) else [FIRST_INPUT], np.uint16),
            products,
            allowed(*(FUNCTIONS[name] for name in ("gt", "lt", "ge", "le"))),
            mutation_weights(mix),
            np.empty((0, 0)),
            self.transform.wrapper,
        )

    def by_units(self, epoch: int) -> Reduction | None:
        """Return the dimensionless groups that this island searches in, if there are units.

        Where numbers may have units too, most epochs keep to the inputs themselves.
        """
        samples, dimensions = self.scorer.samples, self.scorer.constraints.dimensions
        if not dimensions or (dimensions.are_numbers_free and not (self.number and epoch % 2)):
            return None
        return dimensions.reduction(
            samples.features, samples.useful.tolist(), 16 * epoch + self.number
        )

    @property
    def own(self) -> OwnLoss | None:
        """The user's own loss, if it judges this island's pool as well as the front."""
        return self.scorer.objective.own if self.number == 0 else None

    @cached_property
    def _targets(self) -> Callable[[int, str, Weighting], Target]:
        return lru_cache(3)(lambda *key: target_of(self.scorer.samples, self.transform, *key))

    def target(self, island: Island) -> Target:
        return self._targets(island.rows, island.precision, island.weighting or Weighting())

    def likelihood(self, island: Island) -> Likelihood:
        """Return what the pool's losses are worth."""
        samples, target = self.scorer.samples, self.target(island)
        size = samples.effective_size * island.rows / samples.size
        if self.own:
            return replace(self.scorer.likelihoods[0], size=size)
        return Likelihood(target.loss, size, target.resolution)

    def unexplained(self, island: Island) -> float:
        """Return the share of its target's variance that the pool leaves, or 1 if it has none."""
        if self.own or self.scorer.samples.is_class or not island.pool.sums.counts.any():
            return 1.0
        target = self.target(island)
        share = min(1.0, island.pool.losses.min() / target.baseline)
        return float(share ** (2 / target.loss.power))

    def scores(self, island: Island) -> Numbers:
        nlls = self.likelihood(island).nll(island.pool.losses)
        return np.asarray(nlls + NODE_PENALTY * island.pool.sizes)

    def largest(self, island: Island) -> int:
        """Return a limit on size, of somewhat more than the data have supported so far."""
        supported = int(island.pool.sizes[self.scores(island).argmin()])
        return min(supported * 5 // 4 + 20, self.settings.max_nodes + SLACK_NODES, MOST_NODES)

    def growth(self, island: Island, number: int, is_clean: bool) -> int:
        """Return how many times larger than at first an island's generation `number` is.

        Large batches fill a GPU and keep threads busy. They cost a search little once it has
        slowed, unless the table has no noise, where it does better to start over soon.
        """
        is_fixed = self.settings.population or callable(self.settings.mutation)
        if is_fixed or is_clean or self.scorer.objective.own:
            return 1
        for_rows = min(number // DOUBLING_GENERATIONS, (island.rows // MANY_ROWS).bit_length())
        has_all_rows = island.rows == self.scorer.samples.size  # or idling will bring it more
        for_idling = min(island.idle // DOUBLING_IDLE, MOST_DOUBLINGS - 1) if has_all_rows else 0
        return int(2 ** min(max(for_rows, for_idling), MOST_DOUBLINGS))

    def advance(
        self, island: Island, largest: int, growth: int, is_seeded: bool, rng: np.random.Generator
    ) -> tuple[Island, int, Statistics]:
        """Breed a generation. Returns the island, and the children's number and statistics."""
        settings, pool, own = self.settings, island.pool, self.own
        is_slow = own or callable(settings.mutation)
        affordable = max(FEWEST_CHILDREN, CHILD_ROWS // island.rows)
        usual = OWN_CHILDREN if is_slow else REDUCED_CHILDREN if island.has_groups else CHILDREN
        usual = min(usual, affordable)
        is_plain = not is_slow and self._is_plain(island)
        count = settings.population or growth * usual * (PLAIN_DRAWS if is_plain else 1)
        if settings.selection == "tournament":
            parents = pool.parents(count, settings.tournament_size, rng)
        elif len(pool.losses) == 1:
            parents = np.zeros(count, np.intp)
        else:
            parents = select(settings, as_population(pool, self.scorer), count, rng, 1)
        if callable(settings.mutation) and len(pool.losses) > 1:
            children = own_children(settings.mutation, pool, parents, self.scorer, rng)
        else:
            operators = self.operator_set._replace(examples=self.target(island).examples)
            children = breed(
                pool.sums, parents, operators, draw_key(rng), self.scorer.fitter.threads
            )
        if is_plain and (has_none := ~children.has_numbers).any():
            children = children.only(np.flatnonzero(has_none))
        takes_seeds = is_seeded and not (is_plain or callable(settings.mutation))
        if takes_seeds and (seeds := self._seeds(island, rng)):
            children = children.only(np.arange(max(count - len(seeds), count // 2)))
            children = children.joined(Sums.of(seeds[: count - len(children.counts)]))
        bars = pool.bars(largest)
        losses = self._fit(children, island, None if own else bars)
        if own:
            copies, spread = pool.sums.only(parents[::2]), self.target(island).spread
            children = children.joined(with_perturbed_weights(copies, spread, rng))
            losses = self._own_losses(own, children, island)
        sizes = children.sizes
        entrants = np.flatnonzero(losses < bars.take(sizes, mode="clip"))
        island = self.admitting(island, children.only(entrants), losses[entrants], largest)
        return island, len(losses), Statistics.of(losses, sizes)

    def _is_plain(self, island: Island) -> bool:
        """Whether to breed only terms with no number inside, as most laws have.

        Closer approximations would soon crowd those out, so some epochs open with them alone.
        """
        is_due = (island.has_groups or island.epoch % 2) and island.idle < PLAIN_IDLE
        is_due = is_due and island.rows >= PLAIN_ROWS
        return bool(
            is_due
            and not island.pool.sums.has_numbers.any()
            and island.pool.sizes.max() < PLAIN_SIZE
        )

    def _seeds(self, island: Island, rng: np.random.Generator) -> list[Sum]:
        """Give some of the pool's leaders the terms that their residuals suggest."""
        samples, rows, leaders = self.scorer.samples, self.target(island).rows, island.pool.front()
        if samples.is_class or rows.size > MOST_SEEDING_ROWS:
            return []
        rows = rows._replace(leaves=rows.leaves.astype(np.float64, copy=False))  # spares a compile
        leaders = np.unique(rng.choice(leaders, SEEDED))
        sums, weights = island.pool.sums.only(leaders), rows.weights[: rows.size]
        residuals = rows.targets[0, : rows.size] - self.scorer.fitter.outputs(sums, rows)
        seeds = []
        for at, residual in enumerate(residuals):
            (intercept, terms), token = sums.one(at), int(rng.choice(self.operator_set.inputs))
            seeds += [] if self.transform.power else closed_series(Sum(intercept, terms))
            if len(terms) < MOST_TERMS and np.abs(residual).max() < 1e140:
                x = rows.leaves[token - FIRST_LEAF, : rows.size]
                pulls = weights * (residual - weights @ residual)
                for term in terms_for(token, x, pulls, weights, self.scorer.functions):
                    seeds.append(Sum(intercept, [*terms, (0.0, term)]))
                    if terms:  # one of them may be standing in for the new term
                        old = int(rng.integers(len(terms)))
                        seeds.append(Sum(intercept, [*terms[:old], (0.0, term), *terms[old + 1 :]]))
        return seeds

    def admitting(self, island: Island, sums: Sums, losses: Numbers, largest: int) -> Island:
        """Offer sums to the pool. Under noise, those that would stay pay for their form."""
        likelihood, pool = self.likelihood(island), island.pool
        losses = np.maximum(losses, likelihood.least)
        staying = pool.staying(sums.sizes, losses, largest)[0] - len(pool.losses)
        sums, losses = sums.only(staying[staying >= 0]), losses[staying[staying >= 0]]
        mdl = self.scorer.mdl
        is_priced = mdl.costs or mdl.most_depth is not None
        if (is_priced or self.unexplained(island) > CLEAN) and not island.has_groups:
            for_form, for_range = mdl.surcharges(sums, likelihood.size)
            nats = for_form + for_range * (self.number == 0)  # a transform's range says little
            losses = np.where(losses > likelihood.least, likelihood.raised(losses, nats), losses)
        return replace(island, pool=pool.admitting(sums, losses, largest))

    def refitted(self, island: Island, sums: Sums) -> Island:
        """Fit these sums, and put them in place of the pool."""
        losses = self._fit(sums, island, None)
        if own := self.own:
            losses = self._own_losses(own, sums, island)
        fresh = replace(island, pool=Pool.bare(), mark=np.inf)
        valid = np.flatnonzero(losses < np.inf)
        return self.admitting(fresh, sums.only(valid), losses[valid], MOST_NODES)

    def _own_losses(self, own: OwnLoss, sums: Sums, island: Island) -> Numbers:
        count, rows = len(sums.counts), self.target(island).rows
        batches = np.array_split(np.arange(count), min(count, count * rows.size // CHILD_ROWS + 1))
        outputs = (self.scorer.fitter.outputs(sums.only(batch), rows) for batch in batches)
        losses = own.of_batches(outputs, heeds_time=True)
        return np.pad(losses, (0, count - len(losses)), constant_values=np.inf)

    def _fit(self, sums: Sums, island: Island, bars: Numbers | None) -> Numbers:
        target, size = self.target(island), self.likelihood(island).size
        share, amount = Likelihood(target.loss, size, 0).savings(PRUNING_PENALTY)
        gain, least_saving = min(0.003, 0.3 / size), amount + target.resolution / 10
        options = FitOptions(FIT_STEPS, gain, share, least_saving, bars, heeds_time=True)
        return self.scorer.fitter.fit(sums, target.rows, options)
