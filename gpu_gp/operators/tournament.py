"""Tournament selection, plain and with parsimony pressure."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import choose
from gpu_gp.native.streams import Stream, below, draw_key, new_stream, restart, uniform
from gpu_gp.native.threads import Tickets, claimed, share

Indices = NDArray[np.intp]
PICKS_PER_TICKET = 256
NANOSECONDS_PER_ENTRANT = 1.5


class Scored(Protocol):
    """What a tournament needs of a population: each individual's loss and size."""

    @property
    def losses(self) -> NDArray[Any]: ...

    @property
    def sizes(self) -> NDArray[np.int32]: ...


def bounded(losses: NDArray[Any]) -> NDArray[Any]:
    """Put huge numbers in place of NaN and infinities, whose differences are no numbers."""
    return np.asarray(np.fmax(np.fmin(losses, 1e300), -1e300))


def double_tournament(
    population: Scored,
    count: int,
    rng: np.random.Generator,
    size: int = 7,
    parsimony: float = 1.4,
    threads: int = 1,
) -> Indices:
    """Pick parents by two tournaments on loss and one on size (Luke and Panait, 2002).

    Args:
        population: A `Population`, or anything with the arrays `losses` and `sizes`.
        count: The number of parents to pick.
        rng: The source of random numbers.
        size: The number of entrants in each tournament on loss.
        parsimony: From 1 to 2. The smaller of the two winners is picked with half this probability,
            so 1 puts no pressure on size.
        threads: How many threads to use. The picks do not depend on it.

    Returns:
        An array of `count` indices into the population.
    """
    picked = np.empty(count, np.intp)
    plan = population.losses, population.sizes, size, parsimony / 2, draw_key(rng)
    share(
        lambda tickets: _double_tournaments(tickets, picked, *plan, new_stream()),
        threads,
        2 * count * size * NANOSECONDS_PER_ENTRANT,
    )
    return picked


@compiled
def _double_tournaments(
    tickets: Tickets,
    picked: Indices,
    losses: NDArray[np.int64],
    sizes: NDArray[np.int32],
    size: int,
    smaller_rate: float,
    key: int,
    stream: Stream,
) -> None:
    for at in claimed(tickets, len(picked), PICKS_PER_TICKET):
        restart(stream, key, at)
        one, other = tournament(stream, losses, size), tournament(stream, losses, size)
        takes_smaller = uniform(stream) < smaller_rate
        picked[at] = choose((sizes[one] <= sizes[other]) == takes_smaller, one, other)


@inlined
def tournament(stream: Stream, losses: NDArray[Any], size: int) -> int:
    """Return the best of `size` entrants, drawn with replacement. The first wins a tie."""
    best = below(stream, len(losses))
    lowest = losses[np.uintp(best)]
    for _ in range(size - 1):
        entrant = below(stream, len(losses))
        loss = losses[np.uintp(entrant)]
        best, lowest = choose(loss < lowest, entrant, best), min(lowest, loss)
    return best
