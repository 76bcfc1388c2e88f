"""How islands share the search, and when one takes more rows or starts over.

All of it follows from counts and losses, never from the clock.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpu_gp.methods.formula.island import Breeder, Island
from gpu_gp.methods.formula.pool import PLACES, Pool

TURN = 8  # generations
AMPLE_ROWS = 4096  # past these, an island takes more only when it has to
CLEAN_SIZES = 44, 64, 36, 52, 256  # by epoch: without noise, size has no bound of its own
PATIENCE, CLEAN_PATIENCE = 40, 12  # idle generations before a restart
HEADWAY, CLEAN_HEADWAY = 0.5, 0.05  # in nats; without noise, in nats a row


def largest(breeder: Breeder, island: Island, is_clean: bool) -> int:
    size = breeder.largest(island)
    return min(size, CLEAN_SIZES[island.epoch % len(CLEAN_SIZES)]) if is_clean else size


def noting_headway(breeder: Breeder, island: Island, is_clean: bool) -> Island:
    standing = float(breeder.scores(island).min())
    needed = CLEAN_HEADWAY * breeder.occam(island).worth if is_clean else HEADWAY
    if standing < island.mark - needed:
        return replace(island, mark=standing, idle=0)
    return replace(island, idle=island.idle + 1)


def renewed(breeder: Breeder, island: Island, is_clean: bool, precision: str) -> Island:
    """Noise calls for more rows. With all of them, or no noise, an idle island starts over."""
    size = breeder.judge.samples.size
    wants_rows = not is_clean and island.idle >= (2 if island.rows < AMPLE_ROWS else PATIENCE // 4)
    if island.rows < size and wants_rows:
        rows = size if size < 3 * island.rows else 2 * island.rows
        moving = np.flatnonzero(island.pool.ranks <= PLACES * AMPLE_ROWS // (2 * rows))
        return breeder.refitted(replace(island, rows=rows), island.pool.sums.only(moving))
    is_exact = island.pool.losses.min() <= breeder.resolution(island)
    if is_exact or island.idle >= (CLEAN_PATIENCE if is_clean else PATIENCE):
        epoch = island.epoch + 1
        is_largest = CLEAN_SIZES[epoch % len(CLEAN_SIZES)] == max(CLEAN_SIZES)
        rows = min(size, island.rows * (2 if is_clean and is_largest else 1))
        return Island(rows, precision, Pool.bare(), epoch, credit=island.credit)
    return island


def next_turn(
    breeders: Sequence[Breeder], islands: Sequence[Island], leader: int | None
) -> tuple[tuple[Island, ...], int]:
    """Each island earns its share, and the richest goes next. The first and a leader earn most."""
    shares = np.array([breeder.link.share for breeder in breeders])
    if leader is not None:
        shares[0] += 4
        shares[leader] += 3
    credits = np.array([island.credit for island in islands]) + shares / shares.sum()
    credits[current := int(credits.argmax())] -= 1
    pairs = zip(islands, credits.tolist(), strict=True)
    return tuple(replace(island, credit=credit) for island, credit in pairs), current
