"""One circuit under annealing, and the cases that it is held to."""

from typing import NamedTuple

import numpy as np

from gpu_gp.methods.circuit.annealing import BEST, EFFORT, LATEST, Slots, anneal
from gpu_gp.methods.circuit.graph import Circuit, Costs, empty_graph
from gpu_gp.methods.circuit.specification import CHECKED_WORDS, Specification
from gpu_gp.native.intrinsics import BLOCK_WORDS, aligned
from gpu_gp.problems.cases import Cases, Words, to_bits, to_words
from gpu_gp.problems.distance import Tolerance

GATES_PER_SAMPLE_PART, FIRST_BATCH = 300, 8.0
MOST_TABLE_WORDS = 2**21
LEAST_CHECKING, MOST_CHECKING = 0.35, 0.7  # shares of the work; past them, the sample is resized


class Scored(NamedTuple):
    circuit: Circuit
    cost: int
    depth: int

    def rank(self, max_depth: int) -> tuple[int, int, int]:
        """The least is the best: within the depth first, then small, then shallow."""
        return max(self.depth, max_depth), self.cost, self.depth


class Chain(NamedTuple):
    latest: Scored
    best: Scored
    sample: Words  # as `Specification.sample`
    batch: float = FIRST_BATCH  # moves on the sample between two checks on all cases
    reach: float = 1.0  # the share of a generation's work that it may do before a proof

    @classmethod
    def at(cls, start: Scored, cases: Words) -> "Chain":
        gates = len(start.circuit.gates)
        words = CHECKED_WORDS * (1 + min(gates // GATES_PER_SAMPLE_PART, _spare_parts(gates)))
        return cls(start, start, cases[:, :words].copy())


def _spare_parts(gates: int) -> int:
    """Return by how many parts a sample may grow before its tables take too much memory."""
    return MOST_TABLE_WORDS // CHECKED_WORDS // max(gates, 1)


def bounded(cases: Cases, tolerance: Tolerance | None) -> Words:
    """Return the rows of `Specification.cases`. With a tolerance, outputs go by significance."""
    least, most = cases.targets & cases.care, cases.targets | ~cases.care
    if tolerance:
        places = np.arange(len(tolerance.bits))[:, None]
        numbers = (
            to_bits(x[list(tolerance.bits)], 64 * cases.words) << places for x in (least, most)
        )
        error = min(tolerance.max_error, top := 2 ** len(places) - 1)
        ends = (
            np.clip(x.sum(axis=0) + y, 0, top)
            for x, y in zip(numbers, (-error, error), strict=True)
        )
        least, most = (to_words(each >> places & 1 == 1) for each in ends)
    return np.vstack([cases.leaves[:1], cases.leaves[2:], least, most])


def in_blocks(rows: Words) -> Words:
    """Copy cases to whole cache lines, repeating some to fill the last."""
    unit = BLOCK_WORDS if rows.shape[1] <= BLOCK_WORDS else CHECKED_WORDS
    copy = aligned((len(rows), -(-rows.shape[1] // unit) * unit), np.uint64)
    return rows.take(np.arange(copy.shape[1]), 1, copy, "wrap")


def annealed(
    chain: Chain, spec: Specification, costs: Costs, work: float, temperature: float, key: int
) -> tuple[Chain, int]:
    """Anneal for about this much work, and return the chain and the number of moves tried."""
    gates = max(len(chain.latest.circuit.gates), len(chain.best.circuit.gates))
    words, inputs = chain.sample.shape[1], len(spec.cases) - 1 - 2 * spec.outputs
    graph = empty_graph(inputs, gates + gates // 4 + 32, spec.outputs, words, costs)
    graph.stream[0], size = key, len(graph.nodes)
    arrays = np.zeros((3, size, 4), np.uint32), np.zeros((3, spec.outputs), np.uint32)
    slots, effort = Slots(*arrays, np.zeros((3, 3), np.int64)), np.zeros(1, EFFORT)
    for at, (circuit, cost, depth) in (LATEST, chain.latest), (BEST, chain.best):
        slots.gates[at, : len(circuit.gates)], slots.outputs[at] = circuit
        slots.figures[at] = len(circuit.gates), cost, depth
    effort["batch"], is_whole = chain.batch, words >= spec.cases.shape[1]
    spec = spec._replace(sample=in_blocks(spec.cases if is_whole else chain.sample))
    tables = aligned((size * CHECKED_WORDS,), np.uint64)
    anneal(graph, spec, slots, effort, int(work), temperature, tables)

    def scored(at: int) -> Scored:
        count, cost, depth = slots.figures[at].tolist()
        return Scored(
            Circuit(slots.gates[at, :count].copy(), slots.outputs[at].copy()), cost, depth
        )

    sample, checking = spec.sample, effort["checking"][0] / max(effort["work"][0], 1)
    if checking > MOST_CHECKING and not is_whole and words < CHECKED_WORDS * _spare_parts(gates):
        sample = np.hstack([sample, spec.cases[:, words : words + CHECKED_WORDS]])
    elif checking < LEAST_CHECKING and words > CHECKED_WORDS:
        sample = sample[:, :-CHECKED_WORDS]
    batch, moves = float(effort["batch"][0]), int(effort["moves"][0])
    return Chain(scored(LATEST), scored(BEST), sample, batch, chain.reach), moves
