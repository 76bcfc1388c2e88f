"""What a circuit must do, and checking it on every case."""

from typing import Any, NamedTuple

import numpy as np

from gpu_gp.methods.circuit.graph import CARE, Circuit, Graph, all_bits, compute, scratch
from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import BLOCK_WORDS, load_block, lowest_bit, store, union
from gpu_gp.native.streams import below
from gpu_gp.problems.cases import Words

UNBOUNDED = 2**30
CHECKED_WORDS = 2 * BLOCK_WORDS  # at a time, so that the tables stay in the first cache


class Specification(NamedTuple):
    """What a circuit must do.

    Its cases are rows of words: false, the inputs, each output's least value, and its greatest.
    """

    cases: Words
    sample: Words  # the cases that moves see. If they are fewer, counterexamples replace some.
    outputs: int
    is_number: bool  # the bounds are on the outputs as one number, least significant bit first
    max_depth: int


@inlined
def out_of_bounds(
    spec: Specification, cases: Words, at: int, output: int, value: Any, so_far: Any
) -> Any:
    """Add an output's block to the cases that are below their bounds so far, and above them."""
    outputs = spec.outputs
    least = load_block(cases, (len(cases) - 2 * outputs + output) * cases.shape[1] + at)
    most = load_block(cases, (len(cases) - outputs + output) * cases.shape[1] + at)
    under, over, differs = so_far[0], so_far[1], all_bits(spec.is_number)
    under = (value ^ least) & least | under & ((value ^ least) & differs ^ all_bits(1))
    over = (value ^ most) & value | over & ((value ^ most) & differs ^ all_bits(1))
    return under, over


@inlined
def check(
    graph: Graph, spec: Specification, circuit: Circuit, gates: int, tables: Words
) -> tuple[int, bool]:
    """Check a circuit on all cases, and put any first ones that it fails into the sample.

    Return how many words of cases that took, and whether it failed.
    """
    cases, sample, words, found = spec.cases, spec.sample, spec.cases.shape[1], 0
    start = below(graph.stream, words // CHECKED_WORDS) * CHECKED_WORDS
    for turn in range(0, words, CHECKED_WORDS):
        first = (start + turn) % words
        for node in range(graph.first_gate):
            for at in range(0, CHECKED_WORDS, BLOCK_WORDS):
                store(
                    tables, node * CHECKED_WORDS + at, load_block(cases, node * words + first + at)
                )
        for place in range(gates):
            row = circuit.gates[place]
            offsets = (
                (row[1] >> 1) * CHECKED_WORDS,
                (row[2] >> 1) * CHECKED_WORDS,
                (row[3] >> 1) * CHECKED_WORDS,
            )
            into = (graph.first_gate + place) * CHECKED_WORDS
            compute(tables, CHECKED_WORDS, into, (row[0], row[1], row[2], row[3]), offsets)
        for at in range(0, CHECKED_WORDS, BLOCK_WORDS):
            wrong = all_bits(0), all_bits(0)
            for output, literal in enumerate(circuit.outputs):
                value = load_block(tables, (literal >> 1) * CHECKED_WORDS + at) ^ all_bits(literal)
                wrong = out_of_bounds(spec, cases, first + at, output, value, wrong)
            if union(wrong[0] | wrong[1]):
                spare, word = scratch(graph, CARE), 0
                store(graph.tables, spare, wrong[0] | wrong[1])
                while not graph.tables[spare + word]:
                    word += 1
                bit = np.uint64(lowest_bit(graph.tables[spare + word]))
                case = np.uint64(below(graph.stream, 64))
                target = below(graph.stream, sample.shape[1])
                for each in range(len(cases)):
                    differs = cases[each, first + at + word] >> bit ^ sample[each, target] >> case
                    sample[each, target] ^= (differs & np.uint64(1)) << case
                found += 1
        if found >= 2:
            return turn + CHECKED_WORDS, True
    return words, found > 0
