"""The first circuits. Annealing changes a plan only slowly, so there are several kinds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gpu_gp.methods.circuit.arithmetic import polynomial, with_counters
from gpu_gp.methods.circuit.covers import Cube, TooManyCubes, factored, irredundant_cover, two_level
from gpu_gp.methods.circuit.diagrams import Diagram
from gpu_gp.methods.circuit.graph import Circuit
from gpu_gp.methods.circuit.library import Library
from gpu_gp.problems.boolean import MOST_ENUMERATED_INPUTS, BooleanProblem
from gpu_gp.problems.cases import Bits, Cases, to_bits
from gpu_gp.problems.definition import EITHER, Cover, Reference
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.wiring import Signal, Wiring

MOST_TABLE_BITS = 2**24
MOST_CUBES = 2000  # while there are other starts
MOST_FACTORED_CUBES, MOST_FACTORED_INPUTS = 2**14, 500
LARGEST_RATIO = 1.6  # of a diagram to the smallest circuit so far
Recipe = Callable[[Wiring, np.random.Generator], list[Signal] | None]


@dataclass
class Starts:
    problem: BooleanProblem
    library: Library
    given: Netlist | None  # the user's, which is right
    is_shallow: bool  # depth matters
    _smallest: float = np.inf

    def first(self, rng: np.random.Generator) -> Iterator[Circuit]:
        """Yield a circuit of each kind that the library can build, the quickest to make first."""
        self._smallest = np.inf
        for recipe in self._recipes():
            if circuit := self._circuit(recipe, rng):
                self._smallest = min(self._smallest, len(circuit.gates))
                yield circuit

    def another(self, rng: np.random.Generator, gates: int) -> Circuit | None:
        """Make a circuit from a diagram under a new order, to vie with one of so many gates."""
        self._smallest = 4 * gates
        return self._circuit(self._counted_diagram, rng) if self._tables else None

    def _circuit(self, recipe: Recipe, rng: np.random.Generator) -> Circuit | None:
        wiring = Wiring(self.problem.inputs)
        with suppress(TooManyCubes):
            if roots := recipe(wiring, rng):
                return self.library.circuit(wiring.netlist(self.problem.outputs, roots))
        return None

    def _recipes(self) -> Iterator[Recipe]:
        source = self.problem.source
        for netlist in filter(None, [self.given, isinstance(source, Reference) and source.netlist]):
            yield partial(lambda x, wiring, _: wiring.copy(x, wiring.inputs), netlist)
        if self._tables:
            yield self._counted_diagram
            yield from (partial(self._polynomial, step) for step in (1, -1))
            yield from (partial(self._diagram, is_davio) for is_davio in (False, True))
        if not (self._tables and isinstance(source, Cases | Reference)):
            yield self._as_defined
        for wire in [factored, two_level][: 1 + self.is_shallow]:
            if self._tables:
                yield from (
                    partial(self._cover, wire, is_inverted) for is_inverted in (False, True)
                )
            elif isinstance(source, Cover) and source.on is not None:
                yield partial(self._own_cubes, wire, source)

    @cached_property
    def _tables(self) -> tuple[Bits, Bits] | None:
        """Where each output must be 1, and where it may be. Axis i + 1 is input i."""
        inputs, outputs = len(self.problem.inputs), len(self.problem.outputs)
        if inputs > MOST_ENUMERATED_INPUTS or outputs << inputs > MOST_TABLE_BITS:
            return None
        cases, numbers = self.problem.cases, np.zeros(self.problem.cases.size, np.int64)
        for each in to_bits(cases.leaves[2:], cases.size):
            numbers = 2 * numbers + each
        ones, zeros = np.zeros((2, outputs, 2**inputs), np.bool_)
        for table, words in (
            (ones, cases.targets & cases.care),
            (zeros, ~cases.targets & cases.care),
        ):
            for row, bits in zip(table, to_bits(words, cases.size), strict=True):
                row[numbers[bits]] = True
        ones, allowed = (each.reshape(outputs, *[2] * inputs) for each in (ones, ~zeros))
        if self.library.is_monotone:  # don't-cares are filled so that it rises, if it can
            rising = ones
            for axis in range(inputs):
                rising = np.logical_or.accumulate(rising, axis + 1)
            ones, allowed = (rising, rising) if (rising <= allowed).all() else (ones, allowed)
        return ones, allowed

    def _sifted(
        self, table: Bits, signals: list[Signal], is_davio: bool, rng: np.random.Generator
    ) -> list[Signal] | None:
        diagram = Diagram(table, rng.permutation(len(signals)).tolist(), is_davio)
        diagram.sift(rng)
        is_wanted = diagram.size <= LARGEST_RATIO * self._smallest + 20
        return diagram.wired(signals) if is_wanted else None

    def _diagram(
        self, is_davio: bool, wiring: Wiring, rng: np.random.Generator
    ) -> list[Signal] | None:
        assert self._tables
        return self._sifted(self._tables[0], wiring.inputs, is_davio, rng)

    def _counted_diagram(self, wiring: Wiring, rng: np.random.Generator) -> list[Signal] | None:
        assert self._tables
        return self._sifted(*with_counters(self._tables[0], wiring.inputs, rng), False, rng)

    def _polynomial(self, step: int, wiring: Wiring, _: object) -> list[Signal] | None:
        assert self._tables
        most = 2 * len(wiring.inputs) ** 2
        bits = polynomial(self._tables[0][::step], wiring.inputs, most)
        return bits and bits[::step]

    def _cover(
        self, wire: Callable[..., Signal], is_inverted: bool, wiring: Wiring, _: object
    ) -> list[Signal]:
        assert self._tables
        ones, allowed = self._tables
        most = int(min(MOST_FACTORED_CUBES, np.inf if self.is_shallow else self._smallest / 2 + 20))
        covers = []
        for bounds in zip(*((~allowed, ~ones) if is_inverted else (ones, allowed)), strict=True):
            covers.append(irredundant_cover(*bounds, most))
            most -= len(covers[-1])
        roots = [wire(each, wiring.inputs) for each in covers]
        return [~each for each in roots] if is_inverted else roots

    def _own_cubes(
        self, wire: Callable[..., Signal], cover: Cover, wiring: Wiring, _: object
    ) -> list[Signal]:
        if len(cover.cubes) > MOST_FACTORED_CUBES or cover.inputs > MOST_FACTORED_INPUTS:
            raise TooManyCubes
        assert cover.on is not None
        cubes = [
            Cube(2 * at + 1 - bit for at, bit in enumerate(row) if bit != EITHER)
            for row in cover.cubes.tolist()
        ]
        roots = [wire([cubes[at] for at in np.flatnonzero(x)], wiring.inputs) for x in cover.on.T]
        return [~each if at in cover.inverted else each for at, each in enumerate(roots)]

    def _as_defined(self, wiring: Wiring, _: object) -> list[Signal] | None:
        """Run the problem's own definition on signals. Listed rows are cubes of one case each."""
        source, outputs = self.problem.source, range(len(self.problem.outputs))
        if isinstance(source, Cases):
            rows = to_bits(source.leaves[2:], source.size).T.astype(np.uint8)
            on = to_bits(source.targets & source.care, source.size).T
            source = Cover(rows, on, None, np.zeros_like(on))
        if isinstance(source, Cover) and self._tables and len(source.cubes) > MOST_CUBES:
            return None
        return [target for target, _ in source.targets_and_cares(wiring.leaves, outputs)]
