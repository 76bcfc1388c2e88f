"""Random numbers keyed by (seed, generation, individual), so that threads cannot change a run.

The generator is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined

Stream = NDArray[np.uint64]  # the first element is the state; the rest fill its cache line
_STEP = np.uint64(0x9E3779B97F4A7C15)


def new_stream() -> Stream:
    return np.empty(16, np.uint64)


def generator(seed: int, *purpose: int) -> np.random.Generator:
    return np.random.default_rng([*purpose, len(purpose), seed])


def draw_key(rng: np.random.Generator) -> int:
    """A key for compiled code's streams."""
    return int(rng.bit_generator.random_raw()) >> 1


@inlined
def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inlined
def restart(stream: Stream, key: int, individual: int) -> None:
    stream[0] = mix(np.uint64(key) + np.uint64(individual) * _STEP)


@inlined
def word(stream: Stream) -> np.uint64:
    stream[0] += _STEP
    return mix(stream[0])


@inlined
def below(stream: Stream, count: int) -> int:
    """A whole number in [0, count), for a count under 2^32."""
    return int(np.intp((word(stream) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)))


@inlined
def uniform(stream: Stream) -> float:
    return float(np.int64(word(stream) >> np.uint64(11)) * 2.0**-53)


@inlined
def weighted(stream: Stream, weights: NDArray[np.float64], allowed: int) -> int:
    """An index drawn by weight among those set in the bit mask `allowed`, or -1 if none is."""
    total, drawn = 0.0, -1
    for index in range(len(weights)):
        if allowed >> index & 1 and weights[index] > 0:
            total += weights[index]
            if uniform(stream) * total < weights[index]:
                drawn = index
    return drawn
