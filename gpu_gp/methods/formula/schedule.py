"""Whose turn it is, and when an island takes more rows, weighs them anew or starts over.

All of it follows from counts and losses, and never from the clock.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpu_gp.fitting.sums import Sums
from gpu_gp.methods.formula.candidates import Candidate
from gpu_gp.methods.formula.island import Island, IslandBreeder
from gpu_gp.methods.formula.pool import PLACES, Pool
from gpu_gp.methods.formula.reduction import Reduction
from gpu_gp.methods.formula.targets import Weighting

TURN = 8  # generations
REDUCED_SHARE = 3.0  # of turns, which are short, against an island on all inputs
AMPLE_ROWS = 4096  # past these, an island takes more only when it has to
CLEAN_SIZES = 44, 64, 36, 52, 256  # by epoch: without noise, size has no bound of its own
PATIENCE, CLEAN_PATIENCE = 40, 12  # idle generations before a restart
HEADWAY, CLEAN_HEADWAY = 0.5, 0.05  # in nats; without noise, in nats a row


def size_limit(breeder: IslandBreeder, island: Island, is_clean: bool) -> int:
    size = breeder.largest(island)
    return min(size, CLEAN_SIZES[island.epoch % len(CLEAN_SIZES)]) if is_clean else size


def with_stagnation(breeder: IslandBreeder, island: Island, is_clean: bool, growth: int) -> Island:
    progress_measure = float(breeder.scores(island).min())
    needed = CLEAN_HEADWAY * breeder.likelihood(island).size if is_clean else HEADWAY
    if progress_measure < island.mark - needed:
        return replace(island, mark=progress_measure, idle=0)
    return replace(island, idle=island.idle + growth)


def renewed(breeder: IslandBreeder, island: Island, is_clean: bool, precision: str) -> Island:
    """Give an idle island more rows if there is noise. With all, or no noise, start it over."""
    size = breeder.scorer.samples.size
    wants_rows = not is_clean and island.idle >= (2 if island.rows < AMPLE_ROWS else PATIENCE // 4)
    if island.rows < size and wants_rows:
        rows = size if size < 3 * island.rows else 2 * island.rows
        return breeder.refitted(island := replace(island, rows=rows), _leaders(island))
    is_exact = island.pool.losses.min() <= breeder.likelihood(island).least
    if is_exact or island.idle >= (CLEAN_PATIENCE if is_clean else PATIENCE):
        epoch = island.epoch + 1
        is_largest = CLEAN_SIZES[epoch % len(CLEAN_SIZES)] == max(CLEAN_SIZES)
        rows = min(size, island.rows * (2 if is_clean and is_largest else 1))
        return Island(rows, precision, Pool.bare(), epoch, credit=island.credit, weighting=None)
    return island


def next_turn(
    breeders: Sequence[IslandBreeder],
    islands: Sequence[Island],
    leader: int | None,
    has_groups: bool,
) -> tuple[tuple[Island, ...], int]:
    """Credit each island with its share, and pick the richest. The first and a leader earn most."""
    shares = np.array(
        [x.transform.share * (REDUCED_SHARE * has_groups if x.is_reduced else 1) for x in breeders]
    )
    if leader is not None:
        shares[0] += 4
        shares[leader] += 3 * (shares[leader] > 0)
    credits = np.array([island.credit for island in islands]) + shares / shares.sum()
    credits[current := int(np.where(shares > 0, credits, -np.inf).argmax())] -= 1
    pairs = zip(islands, credits.tolist(), strict=True)
    return tuple(replace(island, credit=credit) for island, credit in pairs), current


def reweighted(
    breeder: IslandBreeder,
    island: Island,
    choice: Candidate,
    found: Reduction | None,
    is_clean: bool,
) -> Island:
    """Weigh an island's rows for its next turn, and refit its pool if that changes them.

    Where the errors do not look like plain noise, they may be a law that is yet to be found. Epochs
    then take turns to weigh the rows as if there were no noise, which brings out small targets.
    """
    samples = breeder.scorer.samples
    reduction = found if breeder.is_reduced else breeder.by_units(island.epoch)
    is_identity = not (breeder.number or reduction)
    is_opening = not (island.epoch or island.pool.sums.counts.any() or breeder.is_reduced)
    if island.weighting and island.weighting.reduction != reduction:
        island = Island(
            island.rows, island.precision, epoch=0, credit=island.credit, weighting=None
        )
    is_free = len(breeder.scorer.likelihoods) > 1  # to choose the noise
    can_transform = breeder.transform.is_finite_on(samples.targets)
    has_weights = samples.loss.variance_power or not samples.whole.problem.has_counted_rows
    weighting = Weighting(choice.noise or "constant", choice.tree)
    if is_identity and (choice.noise == "constant" or not is_free):
        weighting = Weighting()
    elif can_transform and (is_opening or choice.noise != "constant" or samples.objective.own):
        plain = Weighting("constant" if has_weights and not samples.loss.variance_power else None)
        plain = Weighting("proportional") if reduction and is_free else plain
        if is_clean or samples.objective.own:
            weighting = Weighting("proportional") if island.epoch % 2 and is_free else plain
        elif breeder.number and (is_opening or not island.epoch % 2):
            weighting = Weighting("proportional") if is_free else plain
        elif is_opening and is_identity:
            weighting = plain
    if (weighting := weighting._replace(reduction=reduction)) == island.weighting:
        return island
    island = replace(island, weighting=weighting)
    if not island.pool.sums.counts.any():
        return island
    island = breeder.refitted(island, _leaders(island))
    return replace(island, mark=float(breeder.scores(island).min()))


def _leaders(island: Island) -> Sums:
    """Return as much of the pool as is worth refitting on its rows."""
    return island.pool.sums.only(
        np.flatnonzero(island.pool.ranks <= PLACES * AMPLE_ROWS // (2 * island.rows))
    )
