"""Linear programs as arrays, and lowering them to the packed form."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import lowest_bit
from gpu_gp.primitives import COPY, DIV, OPCODES
from gpu_gp.programs.listing import EXCHANGE, FORMS, ONE, RET, ZERO, Listing
from gpu_gp.programs.packed import DESTINATION, SLOTS, A, B, C, Entries
from gpu_gp.programs.tokens import FALSE, FIRST_INPUT, FIRST_LEAF, TRUE

# An instruction is its place in FORMS, in 5 bits, and above that three registers of 9 bits each.
FORM_BITS, REGISTER_BITS = 5, 9
Code = NDArray[np.uint32]  # one program, less its last `ret`

SIZES = np.array([1 + form.operands for form in FORMS])
_SWAPS, _IDLES, _RETURNS = -1, -2, -3  # in place of an opcode
_CONTROLS = {EXCHANGE: _SWAPS, RET: _RETURNS}
_ACTIONS = np.array([OPCODES.get(x.operation or "", _CONTROLS.get(x.name, _IDLES)) for x in FORMS])
_SOURCES = np.array([[*form.sources, *form.sources, 0, 1][:2] for form in FORMS])


class LinearPopulation(NamedTuple):
    code: NDArray[np.uint32]  # (programs, the most instructions), padded
    counts: NDArray[np.int32]  # (programs,): instructions
    sizes: NDArray[np.int32]  # (programs,), the last `ret` included
    losses: NDArray[np.float64]

    @classmethod
    def empty(cls, count: int, max_size: int) -> "LinearPopulation":
        counts, sizes = np.zeros(count, np.int32), np.ones(count, np.int32)
        return cls(np.zeros((count, max_size), np.uint32), counts, sizes, np.full(count, np.inf))

    def listing(self, row: int) -> Listing:
        """Decode the program in a row."""
        instructions = []
        for word in self.code[row, : self.counts[row]].tolist():
            form, fields = word % 2**FORM_BITS, word >> FORM_BITS
            places = range(FORMS[form].operands)
            registers = ((fields >> REGISTER_BITS * at) % 2**REGISTER_BITS for at in places)
            instructions.append((form, tuple(registers)))
        return Listing(tuple(instructions))

    def put(self, row: int, listing: Listing) -> None:
        """Encode a listing as the program in a row."""
        self.counts[row], self.sizes[row] = len(listing.instructions), listing.size
        for at, (form, registers) in enumerate(listing.instructions):
            fields = sum(each << REGISTER_BITS * place for place, each in enumerate(registers))
            self.code[row, at] = form | fields << FORM_BITS


@inlined
def form_of(word: np.uint32) -> int:
    return int(np.intp(word) & (1 << FORM_BITS) - 1)


@inlined
def _register(word: np.uint32, place: int) -> int:
    return int(np.intp(word) >> FORM_BITS + REGISTER_BITS * place & (1 << REGISTER_BITS) - 1)


@inlined
def lower(
    code: Code, inputs: int, max_nodes: int, buffer: NDArray[np.int64], entries: Entries
) -> int:
    """Pack a program, and return its length: 0 if it outgrows `max_nodes` or the value slots.

    A register only names where its value is, so moving one costs no entry. `buffer` has a row for
    those places and one for their formulas' sizes, each with two more columns than registers.
    """
    places, nodes, registers = buffer[0], buffer[1], buffer.shape[1] - 2
    for at in range(registers + 2):
        places[at], nodes[at] = FIRST_INPUT + at if at < inputs else FALSE, 1
    places[ONE], length, free = TRUE, 0, (1 << SLOTS) - 2
    for word in code:
        form, target = form_of(word), _register(word, 0)
        action, first, second = _ACTIONS[form], _SOURCES[form, 0], _SOURCES[form, 1]
        a = first if first <= ZERO else _register(word, first)
        b = second if second <= ZERO else _register(word, second)
        if action == _RETURNS:
            break
        if action == _SWAPS:
            places[a], places[b], nodes[a], nodes[b] = places[b], places[a], nodes[b], nodes[a]
        elif action == COPY:
            places[target], nodes[target] = places[a], nodes[a]
        elif action != _IDLES:
            if free == 0:
                free = (1 << SLOTS) - 2
                for place in places:
                    free &= ~(1 << place) if place < FIRST_LEAF else -1
            nodes[target] = 1 + nodes[a] + nodes[b] * (a != b or action == DIV)
            if free == 0 or nodes[target] > max_nodes:
                return 0
            slot, free = lowest_bit(free), free & free - 1
            operands = places[a] << A | places[b] << B | places[b] << C
            entries[length], places[target] = action | slot << DESTINATION | operands, slot
            length += 1
    output = places[inputs]
    entries[length] = COPY | output << A | output << B | output << C
    return length + 1
