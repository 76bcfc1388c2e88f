"""Put a netlist together from gates and from named wires, which may be driven in any order."""

import operator
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from heapq import heapify, heappop, heappush

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.names import match_names
from gpu_gp.primitives import AND, NOT, OPCODES, OPERATIONS, OR
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.parsing import words_of
from gpu_gp.programs.tokens import FIRST_LEAF
from gpu_gp.programs.tree import Forest, Gate, Tree, assignments, fold
from gpu_gp.programs.vocabulary import Vocabulary, unspell

MOST_GATES = 2**20
XOR, WIRE = OPCODES["xor"], -1


@dataclass(slots=True, unsafe_hash=True)  # a frozen one takes three times as long to make
class Signal:
    """A signal of a netlist in the making. Its operators add gates, unless one side is constant."""

    number: int
    level: int = field(compare=False)
    wiring: "Wiring" = field(compare=False)

    def __invert__(self) -> "Signal":
        if self.number < 2:
            return self.wiring.leaves[1 - self.number]
        return self.wiring.gate(NOT, self)

    def __and__(self, other: "Signal") -> "Signal":
        low, high = sorted((self, other))
        return (low, high)[low.number] if low.number < 2 else self.wiring.gate(AND, self, other)

    def __or__(self, other: "Signal") -> "Signal":
        low, high = sorted((self, other))
        return (high, low)[low.number] if low.number < 2 else self.wiring.gate(OR, self, other)

    def __xor__(self, other: "Signal") -> "Signal":
        low, high = sorted((self, other))
        if low.number < 2:
            return ~high if low.number else high
        return self.wiring.gate(XOR, self, other)

    def __lt__(self, other: "Signal") -> bool:
        return (self.level, self.number) < (other.level, other.number)


class Wiring:
    """The gates so far. An error in the wires names the line that `wire` or `drive` was given."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self.vocabulary = Vocabulary(tuple(inputs))
        self.leaves = [Signal(at, 0, self) for at in range(2 + len(inputs))]
        self.false, self.true, *self.inputs = self.leaves
        # By signal. A wire is a name that was read before it was driven; its operand drives it.
        self._gates: list[Gate] = [(WIRE, ())] * len(self.leaves)
        self._made: dict[Gate, Signal] = {}
        self._wires: dict[Hashable, Signal] = {}
        self._origins: dict[int, tuple[Hashable, int]] = {}  # each wire's name and line
        self._driven_at: dict[Hashable, int] = {}  # the line

    def gate(self, opcode: int, *operands: Signal) -> Signal:
        key = opcode, tuple([each.number for each in operands])
        if (made := self._made.get(key)) is None:
            level = (opcode != NOT) + max([each.level for each in operands])
            made = self._made[key] = self._add(key, level)
        return made

    def _add(self, gate: Gate, level: int) -> Signal:
        if (number := len(self._gates)) - len(self.leaves) >= MOST_GATES:
            raise InputError(f"a netlist can have at most {MOST_GATES:,} gates and wires")
        self._gates.append(gate)
        return Signal(number, level, self)

    def joined(self, name: str, signals: Iterable[Signal]) -> Signal:
        """Return the `and`, `or` or `xor` of any number of signals, in as few levels as can be."""
        join = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}[name]
        heapify(waiting := list(signals) or [self.true if name == "and" else self.false])
        while len(waiting) > 1:
            heappush(waiting, join(heappop(waiting), heappop(waiting)))
        return waiting[0]

    def summed(self, columns: list[list[Signal]]) -> list[Signal]:
        """Add up bits with full adders. Those of column i count 2^i, and the last carry is lost."""
        bits, carries = [], list[Signal]()
        for column in columns:
            heapify(waiting := [each for each in column + carries if each != self.false])
            carries = []
            while len(waiting) > 1:
                a, b, c = (heappop(waiting) if waiting else self.false for _ in range(3))
                heappush(waiting, a ^ b ^ c)
                carries.append(a & b | (a ^ b) & c)
            bits.append(reduce(operator.or_, waiting, self.false))
        return bits

    def wire(self, name: Hashable, line: int) -> Signal:
        """Return the signal of this name, whether or not it is driven yet."""
        if name not in self._wires:
            self._wires[name] = wire = self._add((WIRE, ()), 0)
            self._origins[wire.number] = name, line
        return self._wires[name]

    def drive(self, name: Hashable, signal: Signal, line: int) -> None:
        if name in self._driven_at:
            before = self._driven_at[name]
            raise InputError(f"line {line}: {brief(name)} is driven twice; see line {before}")
        self._driven_at[name] = line
        if name in self._wires or signal.number < 2:  # a wire keeps a constant from folding gates
            number = self.wire(name, line).number
            self._gates[number], self._origins[number] = (WIRE, (signal.number,)), (name, line)
        else:
            self._wires[name] = signal

    def netlist(
        self, outputs: Sequence[str], roots: Sequence[Signal], has_free_inverters: bool = False
    ) -> Netlist:
        """Return the distinct gates that lead to these signals."""
        places, gates = {at: at for at in range(len(self.leaves))}, dict[Gate, int]()
        waiting, path = [each.number for each in reversed(roots)], dict[int, None]()
        while waiting:
            if (signal := waiting[-1]) in places:
                waiting.pop()
                continue
            opcode, operands = self._gates[signal]
            if not operands:
                raise self._fault(signal, "is read, but nothing drives it")
            if missing := [each for each in reversed(operands) if each not in places]:
                path[signal] = None
                if any(each in path for each in missing):
                    wire = next(each for each in reversed(path) if each in self._origins)
                    raise self._fault(wire, "depends on itself")
                waiting += missing
                continue
            path.pop(signal, None)
            key = opcode, tuple([places[each] for each in operands])
            first = len(self.leaves) + len(gates)
            places[signal] = key[1][0] if opcode == WIRE else gates.setdefault(key, first)
        found = [places[each.number] for each in roots]
        return Netlist(self.vocabulary, outputs, list(gates), found, has_free_inverters)

    def _fault(self, wire: int, what: str) -> InputError:
        name, line = self._origins[wire]
        return InputError(f"line {line}: {brief(name)} {what}")

    def copy(self, forest: Forest, inputs: Sequence[Signal]) -> list[Signal]:
        """Add the gates of a forest whose inputs are these signals, and return its outputs."""
        (gates, roots), signals = forest.netlist(), [self.false, self.true, *inputs]
        for opcode, operands in gates:
            signals.append(self.gate(opcode, *(signals[each] for each in operands)))
        return [signals[root] for root in roots]


def has_inner_signals(text: str, vocabulary: Vocabulary) -> bool:
    """Tell whether Boolean program text reads a signal that one of its own lines names."""
    if vocabulary.is_numeric or "=" not in text:
        return False
    _, names, programs = assignments(text)
    inner = set(names).difference(vocabulary.inputs)
    return any(not inner.isdisjoint(_names_in(each, vocabulary)) for each in programs)


def _names_in(program: str, vocabulary: Vocabulary) -> list[str]:
    words = (x for x in dict.fromkeys(words_of(program)) if x not in vocabulary.functions)
    return [unspell(word) for word in words if word[0] in '"_' or word[0].isalpha()]


def read_netlist(
    text: str, vocabulary: Vocabulary, outputs: Sequence[str], has_free_inverters: bool = False
) -> Netlist:
    """Read `name = program` lines. A lone output that has no line of its own is the last line."""
    (before, names, programs), wiring = assignments(text), Wiring(vocabulary.inputs)
    if not names:
        before, names, programs = "", list(outputs[:1]), [before]
    if before.strip():
        raise InputError("each line of a netlist needs the form: name = program")
    inputs, known = dict(zip(vocabulary.inputs, wiring.inputs, strict=True)), set(names)
    line = 1 + before.count("\n")
    for name, program in zip(names, programs, strict=True):
        for each in (used := _names_in(program, vocabulary)):
            if each not in inputs and each not in known:
                raise InputError(f"line {line}: {unknown('signal', each, [*inputs, *names])}")
        leaves = [*wiring.leaves[:2], *(inputs.get(x) or wiring.wire(x, line) for x in used)]
        wiring.drive(name, _wired(program, used, leaves, line), line)
        line += program.count("\n")
    is_last = len(outputs) == 1 and outputs[0] not in known
    places = [-1] if is_last else match_names(outputs, names, "program for output")
    return wiring.netlist(outputs, [wiring.wire(names[at], 0) for at in places], has_free_inverters)


def _wired(program: str, names: list[str], leaves: list[Signal], line: int) -> Signal:
    try:
        tree = Tree.read(program.strip(), Vocabulary(tuple(names)))
    except InputError as failure:
        raise InputError(f"line {line}: {failure}") from None
    gate = leaves[0].wiring.gate
    return fold(tree.tokens, lambda x: leaves[x - FIRST_LEAF], lambda x, ins: gate(x, *ins))


@cache
def gate_named(table: int, operands: int) -> int | None:
    """Return the opcode of the gate with this truth table, in which bit c is case c's value."""
    for opcode, each in enumerate(OPERATIONS):
        if each.bitwise and each.arity == operands and each.name != "copy":
            rows = (
                sum(b << at for at, b in enumerate(x)) for x, y in each.truth_table.items() if y
            )
            if sum(1 << row for row in rows) == table:
                return opcode
    return None
