"""Making rules: each is bred for one row, and matches it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import UNUSED, Genomes
from gpu_gp.methods.rules.matching import Columns, empty_rules, holds, pack_rule
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.streams import Stream, below, new_stream, restart, uniform
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.programs.packed import Programs

NANOSECONDS_PER_RULE = 100
TRANSFER_RATE, BORROWING_RATE, SECOND_EDIT_RATE = 0.3, 0.5, 0.25
DRAWS_PER_CONDITION = 5  # enough to meet nearly every attribute
STRIDE = 16
CROSSOVER_SHARES = 0.75, 0.5  # of each parent's conditions
Genome = NDArray[np.int32]


class BreedingInputs(NamedTuple):
    """What breeding draws on."""

    columns: Columns
    starts: NDArray[np.intp]  # these two as in ConditionTable
    attribute_of: NDArray[np.intp]
    attribute_draws: NDArray[np.int32]  # attributes, each as often as its prior weight says
    genomes: Genomes
    owners: NDArray[np.int32]  # (criteria, rows), among `genomes`
    rows: NDArray[np.intp]  # those that have a niche
    covering_rate: float
    specific_rate: float  # the share of coverings that take all the conditions they can
    crossover_rate: float


def breed(
    inputs: BreedingInputs, rows: NDArray[np.intp], output: int, key: int, threads: int
) -> tuple[Genomes, Programs]:
    """Return a child for each of `rows`, and the same packed."""
    count, width = len(rows), inputs.genomes.shape[1]
    children, programs = np.empty((count, width), np.int32), empty_rules(count, width, output)
    share(
        lambda tickets: _breed(tickets, inputs, rows, key, new_stream(), children, programs),
        threads,
        count * NANOSECONDS_PER_RULE,
    )
    return children, programs


@compiled
def _breed(
    tickets: Tickets,
    inputs: BreedingInputs,
    rows: NDArray[np.intp],
    key: int,
    stream: Stream,
    children: Genomes,
    programs: Programs,
) -> None:
    for at in claimed(tickets, len(rows), 256):
        restart(stream, key, at)
        child, row = children[at], rows[at]
        for place in range(len(child)):
            child[place] = UNUSED
        if uniform(stream) < inputs.covering_rate:
            _cover(stream, inputs, row, child)
        else:
            _vary(stream, inputs, row, child)
        programs.lengths[at] = pack_rule(child, inputs.columns.operands, programs.entries[at])


@inlined
def _cover(stream: Stream, inputs: BreedingInputs, row: int, child: Genome) -> int:
    """Make a new rule, most often of two conditions: small interactions are quickest to find."""
    length, wanted = 0, 1 if below(stream, 16) == 0 else 2
    while below(stream, 4) == 0:
        wanted += 1
    if inputs.specific_rate and uniform(stream) < inputs.specific_rate:
        wanted = DRAWS_PER_CONDITION * len(child)
    for _ in range(wanted):
        length = _insert(child, length, _new_condition(stream, inputs, row))
    return length


@inlined
def _vary(stream: Stream, inputs: BreedingInputs, row: int, child: Genome) -> int:
    """Cross or mutate parents from the row's own niche, or from another's."""
    is_crossed, length, home = uniform(stream) < inputs.crossover_rate, 0, row
    for rate in CROSSOVER_SHARES if is_crossed else (1.0, 0.0):
        if rate:
            home = _any_row(stream, inputs) if uniform(stream) < TRANSFER_RATE else row
            for condition in inputs.genomes[_owner(stream, inputs, home)]:
                if condition == UNUSED:
                    break
                if rate == 1 or uniform(stream) < rate:
                    inherited = _adapted(stream, inputs, int(np.intp(condition)), row)
                    length = _insert(child, length, inherited)
    edits = not is_crossed and (home == row or below(stream, 4) > 0)
    for _ in range(edits + (uniform(stream) < SECOND_EDIT_RATE)):
        length = _mutate(stream, inputs, row, child, length)
    return length


@inlined
def _mutate(stream: Stream, inputs: BreedingInputs, row: int, child: Genome, length: int) -> int:
    """Add, swap, drop or shift a condition."""
    kind = below(stream, 4) if length else 0
    if kind:
        old = _remove(child, length, below(stream, length))
        length -= 1
        attribute = inputs.attribute_of[old]
        first, stop = inputs.starts[attribute], inputs.starts[attribute + 1]
        if kind == 3 and stop - first > 2:
            step = (1 + below(stream, 1 << below(stream, 7))) * (2 * below(stream, 2) - 1)
            shifted = min(max(old + step, first), stop - 1)
            return _insert(child, length, _next_holding(inputs, attribute, shifted, row))
        if kind == 2:
            return length
    if uniform(stream) < BORROWING_RATE:
        lender = inputs.genomes[_owner(stream, inputs, _any_row(stream, inputs))]
        if lender[0] != UNUSED:
            lent = int(np.intp(lender[below(stream, _length(lender))]))
            return _insert(child, length, _adapted(stream, inputs, lent, row))
    return _insert(child, length, _new_condition(stream, inputs, row))


@inlined
def _any_row(stream: Stream, inputs: BreedingInputs) -> int:
    return int(inputs.rows[below(stream, len(inputs.rows))])


@inlined
def _owner(stream: Stream, inputs: BreedingInputs, row: int) -> int:
    return int(inputs.owners[below(stream, len(inputs.owners)), row])


@inlined
def _new_condition(stream: Stream, inputs: BreedingInputs, row: int) -> int:
    attribute = int(np.intp(inputs.attribute_draws[below(stream, len(inputs.attribute_draws))]))
    return _any_holding(stream, inputs, attribute, row)


@inlined
def _adapted(stream: Stream, inputs: BreedingInputs, condition: int, row: int) -> int:
    """A condition that the row fails gives way to another on its attribute."""
    if holds(inputs.columns, condition, row):
        return condition
    attribute = inputs.attribute_of[condition]
    if below(stream, 2):
        return _any_holding(stream, inputs, attribute, row)
    opposite = inputs.starts[attribute] + inputs.starts[attribute + 1] - 1 - condition
    return _next_holding(inputs, attribute, opposite, row)


@inlined
def _any_holding(stream: Stream, inputs: BreedingInputs, attribute: int, row: int) -> int:
    first, stop = inputs.starts[attribute], inputs.starts[attribute + 1]
    return _next_holding(inputs, attribute, first + below(stream, stop - first), row)


@inlined
def _next_holding(inputs: BreedingInputs, attribute: int, condition: int, row: int) -> int:
    """Find one that holds, as some condition, its opposite or the test for empty cells must."""
    first, stop = inputs.starts[attribute], inputs.starts[attribute + 1]
    # Thresholds fail in long runs, which can be crossed in strides.
    while condition + STRIDE < stop and not (
        holds(inputs.columns, condition, row) or holds(inputs.columns, condition + STRIDE, row)
    ):
        condition += STRIDE
    while not holds(inputs.columns, condition, row):
        condition = condition + 1 if condition + 1 < stop else first
    return condition


@inlined
def _length(genome: Genome) -> int:
    length = 0
    for condition in genome:
        length += condition != UNUSED
    return length


@inlined
def _insert(genome: Genome, length: int, condition: int) -> int:
    """Add a condition unless it is there already or the rule is full, and return the length."""
    place = 0
    while place < length and genome[place] < condition:
        place += 1
    if length == len(genome) or genome[place] == condition:
        return length
    for later in range(length, place, -1):
        genome[later] = genome[later - 1]
    genome[place] = condition
    return length + 1


@inlined
def _remove(genome: Genome, length: int, place: int) -> int:
    """Take a condition out, and return it."""
    condition = np.intp(genome[place])
    for later in range(place, length - 1):
        genome[later] = genome[later + 1]
    genome[length - 1] = UNUSED
    return int(condition)
