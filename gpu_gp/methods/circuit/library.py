"""The gates that a circuit may use, and the way between netlists and circuits of those gates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from gpu_gp.methods.circuit import graph
from gpu_gp.methods.circuit.graph import (
    INVERTS_OPERANDS,
    INVERTS_OUTPUT,
    UNAVAILABLE,
    UNIT,
    Circuit,
    Costs,
)
from gpu_gp.methods.circuit.settings import CircuitSettings
from gpu_gp.primitives import CONSTANTS, NOT, OPCODES, OPERATIONS
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.tree import Gate
from gpu_gp.programs.vocabulary import Vocabulary

CELLS = {
    "and": graph.AND,
    "nand": graph.AND | INVERTS_OUTPUT,
    "nor": graph.AND | INVERTS_OPERANDS,
    "or": graph.AND | INVERTS_OPERANDS | INVERTS_OUTPUT,
    "xor": graph.XOR,
    "xnor": graph.XOR | INVERTS_OUTPUT,
    "maj": graph.MAJ,
    "if": graph.IF,
}
NAMES = {cell: name for name, cell in CELLS.items()}
AIG: dict[str, float] = {"and": 1, "not": 0}
XAIG = AIG | {"xor": 1}
# Functions of two signals, as truth tables of four bits.
FALSE, A, B, TRUE = 0b0000, 0b1010, 0b1100, 0b1111


@dataclass(frozen=True)
class Library:
    """Gates with their areas. Constants cost nothing, but no gate reads one that is not listed."""

    areas: dict[str, float]

    @classmethod
    def of(cls, settings: CircuitSettings) -> "Library":
        if settings.functions:
            areas = dict.fromkeys(settings.functions, 1.0) | (settings.areas or {})
            return cls(areas | {name: 0 for name in CONSTANTS if name in areas})
        return cls(AIG if settings.gates == "aig" else XAIG)

    @property
    def has_free_inverters(self) -> bool:
        return self.areas.get("not") == 0

    @cached_property
    def _units(self) -> dict[str, int]:
        least = min(filter(None, self.areas.values()))
        return {name: round(UNIT * area / least) for name, area in self.areas.items()}

    @cached_property
    def formulas(self) -> dict[int, tuple[int, str, tuple[int, ...]]]:
        """For each function of two signals that can be made: the least area, top gate, operands."""
        known: dict[int, tuple[int, str, tuple[int, ...]]] = {A: (0, "", ()), B: (0, "", ())}
        known |= {
            (FALSE, TRUE)[at]: (0, x, ()) for at, x in enumerate(CONSTANTS) if x in self.areas
        }
        gates, before = [OPERATIONS[OPCODES[x]] for x in self.areas if x in OPCODES], None
        while known != before:
            before = dict(known)
            for gate in gates:
                for operands in product(before, repeat=gate.arity):
                    table = gate.apply(*operands) & TRUE
                    area = self._units[gate.name] + sum(known[x][0] for x in set(operands))
                    if table not in known or area < known[table][0]:
                        known[table] = area, gate.name, operands
        return known

    def _area(self, table: int) -> int:
        return self.formulas[table][0] if table in self.formulas else UNAVAILABLE

    @property
    def is_monotone(self) -> bool:
        return set(self.formulas) <= {FALSE, A, B, A & B, A | B, TRUE}

    @property
    def is_complete(self) -> bool:
        """Whether it has a formula for every function of two signals."""
        return len(self.formulas) == 16

    @property
    def is_understood(self) -> bool:
        """Whether all that its gates can express can be built from its functions of two signals."""
        return self.is_complete or not self.areas.keys() & {"if", "maj"}

    @cached_property
    def costs(self) -> Costs:
        """The library for compiled code. If it has no kind of AND, a formula stands in for one."""
        areas = {CELLS[name]: area for name, area in self._units.items() if name in CELLS}
        if not any(cell & 3 == graph.AND for cell in areas):
            pairs = (CELLS["and"], A & B), (CELLS["or"], A | B)
            areas |= {cell: self._area(table) for cell, table in pairs if table in self.formulas}
        cells = np.zeros((len(graph.KINDS), 5), np.uint32)
        for kind in graph.KINDS:
            own = [cell for cell in areas if cell & 3 == kind]
            cells[kind, : 1 + len(own)] = len(own), *own
        literals = self._area(FALSE), self._area(TRUE), 0, self._area(TRUE ^ A)
        by_cell = [areas.get(cell, UNAVAILABLE) for cell in range(16)]
        return Costs(np.array(by_cell), cells, np.array(literals))

    def area_of(self, netlist: Netlist) -> float:
        return round(sum(self.areas.get(OPERATIONS[x].name, 0) for x, _ in netlist.gates), 9)

    def made[Value](
        self, table: int, a: Value, b: Value, gate: Callable[[str, Sequence[Value]], Value]
    ) -> Value:
        """Make a function of two signals by its formula."""
        if table in (A, B):
            return a if table == A else b
        _, name, operands = self.formulas[table]
        return gate(name, [self.made(each, a, b, gate) for each in operands])

    def netlist(self, circuit: Circuit, inputs: Sequence[str], outputs: Sequence[str]) -> Netlist:
        """Write a circuit with the library's own gates, its inverters among them."""
        first, gates, has_or = 2 + len(inputs), dict[Gate, int](), self.areas == XAIG
        nodes = [0, *range(2, first)]
        flips = [0] * len(nodes)  # 1 where the signal in `nodes` is the node's complement

        def gate(name: str, operands: Sequence[int]) -> int:
            if name in CONSTANTS:
                return CONSTANTS.index(name)
            return gates.setdefault((OPCODES[name], tuple(operands)), first + len(gates))

        @cache
        def signal(literal: int) -> int:
            if literal < 2:
                return self.made(TRUE * literal, nodes[1], nodes[1], gate)
            node, is_inverted = nodes[literal >> 1], literal & 1 ^ flips[literal >> 1]
            return self.made(TRUE ^ A, node, node, gate) if is_inverted else node

        for cell, a, b, c in circuit.gates.tolist():
            name = NAMES[cell]
            flips.append(has_or and name == "and" and (a ^ flips[a >> 1]) & (b ^ flips[b >> 1]) & 1)
            if flips[-1]:  # an OR reads better than an AND with three inversions
                nodes.append(gate("or", (signal(a ^ 1), signal(b ^ 1))))
            elif name in self.areas:
                nodes.append(gate(name, [*map(signal, (a, b, c)[: 2 + (cell & 3 >= graph.MAJ)])]))
            else:
                table = OPERATIONS[OPCODES[name]].apply(A, B)
                nodes.append(self.made(table, signal(a), signal(b), gate))
        roots = [x if x < 2 else signal(x) for x in circuit.outputs.tolist()]
        vocabulary = Vocabulary(tuple(inputs))
        return Netlist(vocabulary, outputs, list(gates), roots, self.has_free_inverters)

    def circuit(self, netlist: Netlist) -> Circuit | None:
        """Rebuild a netlist gate by gate, if this library can. Its own gates stay as they are."""
        try:
            return _Mapping(self, netlist).circuit()
        except KeyError:
            return None


class _Mapping:
    """Rebuilds one netlist. It raises KeyError for a function that has no formula."""

    def __init__(self, library: Library, netlist: Netlist) -> None:
        self.library, self.netlist, self.first = library, netlist, 1 + len(netlist.inputs)
        self.has_inverter = TRUE ^ A in library.formulas
        self.gates: dict[tuple[int, ...], int] = {}  # each one's literal

    def circuit(self) -> Circuit:
        literals = [0, 1, *range(2, 2 * self.first, 2)]
        for opcode, operands in self.netlist.gates:
            literals.append(self.mapped(opcode, *(literals[each] for each in operands)))
        outputs = [literals[root] for root in self.netlist.roots]
        if not self.has_inverter and any(each & 1 and each > 1 for each in outputs):
            raise KeyError
        needed = {each >> 1 for each in outputs}
        for gate, literal in reversed(self.gates.items()):
            needed.update(each >> 1 for each in gate[1:] if literal >> 1 in needed)
        kept = np.array(sorted(needed.union(range(self.first))))
        places = np.zeros(2 * (self.first + len(self.gates)), np.uint32)
        places[(2 * kept[:, None] + [0, 1]).ravel()] = np.arange(2 * len(kept))
        gates = np.array(list(self.gates), np.uint32).reshape(-1, 4)
        gates = gates[kept[self.first :] - self.first]
        gates[:, 1:] = places[gates[:, 1:]]
        return Circuit(gates, places[outputs])

    def gate(self, name: str, operands: Sequence[int]) -> int:
        if name in CONSTANTS:
            return CONSTANTS.index(name)
        if name == "not" or (len(operands) == 2 and operands[0] >> 1 == operands[1] >> 1):
            return self.of_two(OPCODES[name], *operands)
        key = CELLS[name], *(operands if name == "if" else sorted(operands)), 0
        return self.gates.setdefault(key[:4], 2 * (self.first + len(self.gates)))

    def mapped(self, opcode: int, *operands: int) -> int:
        name = OPERATIONS[opcode].name
        is_ready = all(x > 1 and (self.has_inverter or not x & 1) for x in operands)
        if is_ready and name in self.library.areas:
            return self.gate(name, operands)
        if len(operands) < 3:
            return self.of_two(opcode, *operands)
        (a, b, c), both, either = operands, OPCODES["and"], OPCODES["or"]
        other = self.mapped(either, a, b) if name == "maj" else a ^ 1
        return self.mapped(either, self.mapped(both, a, b), self.mapped(both, other, c))

    def of_two(self, opcode: int, *operands: int) -> int:
        """Make a gate's function of its operands' nodes, or the complement if that is cheaper."""
        if opcode == NOT:
            return operands[0] ^ 1
        a, b = (each & -2 for each in operands)
        tables = ((A if x & -2 == a else B) * (x > 1) ^ TRUE * (x & 1) for x in operands)
        table, formulas = OPERATIONS[opcode].apply(*tables) & TRUE, self.library.formulas
        plain = {FALSE: 0, A: a, B: b}
        for flip, each in enumerate((table, TRUE ^ table)):
            if each in plain:
                return plain[each] ^ flip
        area, other = (formulas.get(each, (UNAVAILABLE,))[0] for each in (table, TRUE ^ table))
        flip = int(other < area)
        return self.library.made(table ^ TRUE * flip, a, b, self.gate) ^ flip
